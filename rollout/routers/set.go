// Package routers runs the in-process routers as one unit beside the engine. It reads the caches
// into a snapshot, gives the decision on that to the routers, and tells the engine and the user what came of it.
//
// It does not know how it is attached. The engine calls Validate before its own
// validation and Begin where it builds its reconcilers; the leader calls Run.
package routers

import (
	"context"
	"sync"
	"time"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	rolloutclient "github.com/argoproj/argo-rollouts/pkg/client/clientset/versioned/typed/rollouts/v1alpha1"
	enginerecord "github.com/argoproj/argo-rollouts/utils/record"
	log "github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/types"
	appsinformers "k8s.io/client-go/informers/apps/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"

	"github.com/rollouts-edge/rollouts-edge/internal/proxies"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// Config is what a Set works with.
type Config struct {
	Routers core.List
	// These are the engine's informers, not yet started.
	Rollouts, Services cache.SharedIndexInformer
	ReplicaSets        appsinformers.ReplicaSetInformer
	Experiments        cache.Store

	Kube kubernetes.Interface
	Argo rolloutclient.ArgoprojV1alpha1Interface
	// Recorder is for our own events. EngineRecorder is for those that we send in the engine's place, which may trigger a notification.
	Recorder       record.EventRecorder
	EngineRecorder enginerecord.EventRecorder
	// Queue is the engine's queue of Rollouts.
	Queue Queue

	// Settle is how long pods outlive their traffic.
	Settle time.Duration
	// Proxies has those that must confirm before a step passes or a pod goes.
	Proxies *proxies.Confirmer
}

// Queue takes the keys of Rollouts. Its rate-limited add is left out on purpose:
// that counts every call as a failure, and can stall a Rollout for ten seconds.
type Queue interface {
	AddAfter(key any, delay time.Duration)
}

type workQueue = workqueue.TypedRateLimitingInterface[types.NamespacedName]

// Set is the routers at work in a controller.
type Set struct {
	core.List
	config    Config
	services  core.Services
	selectors selectors
	// Each kind of work has a queue of its own, so that no slow call stands before an abort.
	reconciles, probes, reports, scaleDowns workQueue
	// waiters holds a place for each worker of the engine that waits for writes, and storers for each write to a status.
	waiters, storers chan struct{}

	mu       sync.Mutex
	rollouts map[types.NamespacedName]*memory
}

// NewSet returns a Set that follows the informers once they start.
func NewSet(config Config) (*Set, error) {
	queue := func(name string) workQueue {
		limiter := workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](20*time.Millisecond, 2*time.Second)
		return workqueue.NewTypedRateLimitingQueueWithConfig(limiter, workqueue.TypedRateLimitingQueueConfig[types.NamespacedName]{Name: name})
	}
	s := &Set{
		List: config.Routers, config: config, rollouts: map[types.NamespacedName]*memory{},
		services:   core.CachedServices(corelisters.NewServiceLister(config.Services.GetIndexer())),
		reconciles: queue("TrafficRouting"), probes: queue("TrafficEndpoints"), reports: queue("TrafficStatus"), scaleDowns: queue("TrafficScaleDown"),
		waiters: make(chan struct{}, maxWaiters), storers: make(chan struct{}, maxStorers),
	}
	return s, s.watch()
}

// Run works until ctx ends. Only the leader may call it, once the engine's caches are filled.
func (s *Set) Run(ctx context.Context) {
	var group sync.WaitGroup
	for _, router := range s.List {
		group.Go(func() {
			if err := core.Recovering(func() error { router.Run(ctx, s.Changed); return nil }); err != nil {
				log.WithField("router", router.Type()).Errorf("The router's watch has stopped: %v", err)
			}
		})
	}
	group.Go(func() { s.config.Proxies.Sweep(ctx) })
	group.Go(func() { work(ctx, s.reconciles, s.reconcile) })
	group.Go(func() { work(ctx, s.probes, s.probe) })
	group.Go(func() { work(ctx, s.reports, s.store) })
	group.Go(func() { work(ctx, s.scaleDowns, s.scaleDown) })
	group.Wait()
}

// work gives each Rollout in a queue a goroutine, so that none waits for another. It tries again, with a back-off, until handle is done.
func work(ctx context.Context, queue workQueue, handle func(context.Context, types.NamespacedName) (done bool, err error)) {
	var group sync.WaitGroup
	defer group.Wait()
	context.AfterFunc(ctx, queue.ShutDown)
	for name, stopped := queue.Get(); !stopped && ctx.Err() == nil; name, stopped = queue.Get() {
		group.Go(func() {
			defer queue.Done(name)
			var done bool
			err := core.Recovering(func() (err error) { done, err = handle(ctx, name); return err })
			if err != nil {
				log.WithFields(log.Fields{"namespace": name.Namespace, "rollout": name.Name}).Warn(err)
			}
			if done && err == nil {
				queue.Forget(name)
			} else {
				queue.AddRateLimited(name)
			}
		})
	}
}

// Cached returns the Rollout as the engine's cache has it now, or nil. Callers must not change it.
func (s *Set) Cached(name types.NamespacedName) *v1alpha1.Rollout {
	item, _, _ := s.config.Rollouts.GetIndexer().GetByKey(name.String()) // an in-memory store never fails
	ro, _ := item.(*v1alpha1.Rollout)
	return ro
}

func nameOf(ro *v1alpha1.Rollout) types.NamespacedName {
	return types.NamespacedName{Namespace: ro.Namespace, Name: ro.Name}
}
