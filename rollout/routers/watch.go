package routers

import (
	"errors"
	"path"
	"reflect"
	"time"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	serviceutil "github.com/argoproj/argo-rollouts/utils/service"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/rollouts-edge/rollouts-edge/internal/decision"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

const (
	interestIndex = "trafficRoutingInterests"
	kindService   = "Service"
	echoDelay     = 250 * time.Millisecond
)

// on calls changed for each event of an informer.
func on(changed func(metav1.Object)) cache.ResourceEventHandler {
	handle := func(item any) {
		if object, ok := core.EventObject[metav1.Object](item); ok {
			changed(object)
		}
	}
	return cache.ResourceEventHandlerFuncs{AddFunc: handle, DeleteFunc: handle, UpdateFunc: func(_, item any) { handle(item) }}
}

func (s *Set) watch() error {
	_, rolloutErr := s.config.Rollouts.AddEventHandler(on(s.rolloutChanged))
	_, serviceErr := s.config.Services.AddEventHandler(on(s.serviceChanged))
	_, replicaSetErr := s.config.ReplicaSets.Informer().AddEventHandler(on(s.replicaSetChanged))
	return errors.Join(rolloutErr, serviceErr, replicaSetErr, s.selectors.follow(s.config.Services), s.config.Rollouts.AddIndexers(cache.Indexers{interestIndex: s.interests}))
}

func (s *Set) interests(item any) ([]string, error) {
	ro, ok := item.(*v1alpha1.Rollout)
	if !ok || !s.Serves(ro) {
		return nil, nil
	}
	keys := []core.Key{core.Holder(ro.Namespace, ro.Name)}
	for _, key := range serviceutil.GetRolloutServiceKeys(ro) {
		keys = append(keys, core.Key{Namespace: ro.Namespace, Kind: kindService, Name: path.Base(key)})
	}
	keys = append(keys, s.Interests(ro)...)
	values := make([]string, len(keys))
	for i, key := range keys {
		values[i] = key.String()
	}
	return values, nil
}

// serviceChanged wakes the engine too, which ignores a Service without a pod hash in its selector, as a new or re-applied one is.
func (s *Set) serviceChanged(service metav1.Object) {
	for _, ro := range s.interested(core.Key{Namespace: service.GetNamespace(), Kind: kindService, Name: service.GetName()}) {
		s.reconciles.Add(nameOf(ro))
		s.config.Queue.AddAfter(nameOf(ro).String(), 0)
	}
}

func (s *Set) rolloutChanged(object metav1.Object) {
	name := types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
	s.reconciles.AddAfter(name, s.delayOf(name))
	if ro, ok := object.(*v1alpha1.Rollout); ok && s.Serves(ro) {
		s.config.Queue.AddAfter(name.String(), 0)
	}
}

// delayOf is how long news of a Rollout waits. Most of it leaves the decision as it is, and a plan for that would delay the news that counts.
func (s *Set) delayOf(name types.NamespacedName) (delay time.Duration) {
	if ro, mem := s.Cached(name), s.recall(name); ro != nil && mem != nil && s.Serves(ro) {
		known, _ := mem.read(ro.UID)
		_ = core.Recovering(func() error { // reconcile meets the same panic, and logs it
			if reflect.DeepEqual(decision.Decide(s.snapshot(ro, known), known.decidedAt), known.decision) {
				delay = echoDelay
			}
			return nil
		})
	}
	return delay
}

func (s *Set) replicaSetChanged(rs metav1.Object) {
	if owner := metav1.GetControllerOfNoCopy(rs); owner != nil && owner.Kind == core.KindRollout {
		s.reconciles.Add(types.NamespacedName{Namespace: rs.GetNamespace(), Name: owner.Name})
	}
}

// Changed wakes the Rollouts that care about an object, given its keys.
func (s *Set) Changed(keys []core.Key) {
	for _, key := range keys {
		interested := s.interested(key)
		if key.Kind == core.KindRollout && len(interested) == 0 {
			// The holder is gone, or names no router.
			s.reconciles.Add(types.NamespacedName{Namespace: key.Namespace, Name: key.Name})
		}
		for _, ro := range interested {
			s.reconciles.AddAfter(nameOf(ro), s.settling(ro))
			// Until there is a stable revision, objects decide whether the spec is valid.
			if ro.Status.StableRS == "" {
				s.config.Queue.AddAfter(nameOf(ro).String(), 0)
			}
		}
	}
}

// settling is how long news of an object waits. While we write, most of it is the echo of those writes, and not worth a plan each.
func (s *Set) settling(ro *v1alpha1.Rollout) time.Duration {
	if mem := s.recall(nameOf(ro)); mem != nil {
		if known, _ := mem.read(ro.UID); known.observed.Writing() {
			return echoDelay
		}
	}
	return 0
}

func (s *Set) interested(key core.Key) (rollouts []*v1alpha1.Rollout) {
	items, _ := s.config.Rollouts.GetIndexer().ByIndex(interestIndex, key.String()) // watch added the index
	for _, item := range items {
		if ro, ok := item.(*v1alpha1.Rollout); ok {
			rollouts = append(rollouts, ro)
		}
	}
	return rollouts
}
