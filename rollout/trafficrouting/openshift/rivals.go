package openshift

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"time"

	routeclient "github.com/openshift/client-go/route/clientset/versioned/typed/route/v1"
	log "github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// When a Route is deleted, its host and path go to the oldest that is waiting for them. One in another namespace
// takes the whole host, whatever its path. So any such Route that is older than a twin is its rival.

const (
	rivalRetry = 250 * time.Millisecond
	placeKeys  = 128
	// A list of the waiting Routes is believed for waitingValid. It may take waitingTimeout, and the next starts no sooner than waitingPause after it.
	waitingValid   = 10 * time.Minute
	waitingTimeout = time.Minute
	waitingPause   = 2 * time.Second
)

// rivalOf describes a Route that would win against a slot's twin, or returns "". It is not known until the other namespaces have been read.
func (p planner) rivalOf(s slot) (rival string, known bool) {
	if !waits(s.twin) {
		return "", true
	}
	for _, other := range p.routes.Find(placeKey(s.twin)) {
		if hostAndPath(other) == hostAndPath(s.twin) && other.Name != s.original.Name && other.DeletionTimestamp == nil && older(other, s.twin) < 0 && waits(other) {
			return fmt.Sprintf("Route %q", other.Name), true
		}
	}
	waiting, known := p.waiting.since(s.twin.CreationTimestamp.Add(time.Second), p.now)
	if slices.ContainsFunc(waiting[s.host], func(other *route) bool { return other.Namespace != s.twin.Namespace && older(other, s.twin) < 0 }) {
		rival = "a Route in another namespace" // whose name is not this namespace's to know
	}
	return rival, known
}

// waits reports whether a Route has yet to be judged, or some router rejects it for its host.
func waits(r *route) bool {
	judged := false
	for _, verdict := range verdicts(r) {
		if judged = true; verdict.Status == corev1.ConditionFalse && verdict.Reason == hostAlreadyClaimed {
			return true
		}
	}
	return !judged
}

func hostAndPath(r *route) string { return r.Spec.Host + r.Spec.Path }

// placeKey is shared by many places, since a key for each would take more memory than its Route.
func placeKey(r *route) core.Key {
	return core.Key{Namespace: r.Namespace, Kind: kindWaitingAt, Name: fmt.Sprint(crc32.ChecksumIEEE([]byte(hostAndPath(r))) % placeKeys)}
}

// waitingRoutes lists the whole cluster's waiting Routes when asked. A watch would cost memory all the time. The nil value knows of none.
type waitingRoutes struct {
	api routeclient.RoutesGetter

	mu      sync.Mutex
	listing bool
	listed  time.Time
	byHost  map[string][]*route
}

// since returns them by host, as they were after a time. If that is not known, it starts a list and does not wait for it.
func (w *waitingRoutes) since(after, now time.Time) (map[string][]*route, bool) {
	if w == nil {
		return nil, true
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	known := w.listed.After(after)
	if !w.listing && now.After(after) && (!known || now.Sub(w.listed) > waitingValid) {
		w.listing = true
		go w.refresh(now)
	}
	return w.byHost, known
}

func (w *waitingRoutes) refresh(start time.Time) {
	defer time.AfterFunc(waitingPause, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.listing = false
	})
	byHost := map[string][]*route{}
	if err := core.Recovering(func() error { return w.list(byHost) }); err != nil && !apierrors.IsForbidden(err) {
		log.Warnf("Generated Routes stay detached until all Routes can be listed: %v", err)
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.listed, w.byHost = start, byHost
}

func (w *waitingRoutes) list(byHost map[string][]*route) error {
	ctx, cancel := context.WithTimeout(context.Background(), waitingTimeout)
	defer cancel()
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return w.api.Routes(metav1.NamespaceAll).List(ctx, options)
	})
	pages.PageBufferSize = 0
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		if r, ok := item.(*route); ok && waits(r) {
			byHost[r.Spec.Host] = append(byHost[r.Spec.Host], &route{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, UID: r.UID, CreationTimestamp: r.CreationTimestamp}})
		}
		return nil
	})
}
