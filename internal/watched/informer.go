package watched

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// pageSize keeps the memory that a list takes below that of the cache which it fills.
const pageSize = 100

// watch runs an informer until ctx ends, the API or the permission goes away, or the first list fails.
func (o *Objects[T]) watch(ctx context.Context, ns *namespace[T], changed func([]core.Key)) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	// An informer that may list but not watch would be ready, and then go stale.
	source := o.api.In(ns.name)
	probe, err := source.WatchWithContext(ctx, metav1.ListOptions{LabelSelector: o.api.HeldLabel, ResourceVersion: "0"})
	if err != nil {
		return err
	}
	probe.Stop()

	informer := cache.NewSharedIndexInformer(o.paged(source), o.api.Empty, 0, cache.Indexers{})
	objects, err := core.NewCache(o.api.Kind, informer.GetIndexer(), o.api.Keys)
	if err != nil {
		return err
	}
	selected := func(item any) {
		if object, ok := core.EventObject[T](item); ok && !core.IsMarker(object) {
			changed(o.users(ns, func(selector labels.Selector) bool { return selector.Matches(labels.Set(object.GetLabels())) }))
		}
	}
	// The cache must have noted a change before a Rollout is woken to read it.
	noting := objects.Handler(changed)
	handler, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(item any) { noting.OnAdd(item, false); selected(item) },
		UpdateFunc: func(old, item any) { noting.OnUpdate(old, item); selected(old); selected(item) },
		DeleteFunc: func(item any) { noting.OnDelete(item); selected(item) },
	})
	err = errors.Join(err,
		informer.SetTransform(func(item any) (any, error) {
			if loaded, ok := item.(T); ok {
				return o.api.stored(loaded), nil
			}
			return item, nil
		}),
		informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, reflector *cache.Reflector, err error) {
			if withheld(err) || !informer.HasSynced() {
				stop(err)
			}
			cache.DefaultWatchErrorHandler(ctx, reflector, err)
		}))
	if err != nil {
		return err
	}
	go informer.RunWithContext(ctx)
	if cache.WaitForCacheSync(ctx.Done(), handler.HasSynced) {
		o.publish(ns, objects, nil, changed)
	}
	<-ctx.Done()
	return context.Cause(ctx)
}

// paged lists in pages, and keeps of each only what the cache will. At version 0 the API server would send all objects at once, whatever the limit.
func (o *Objects[T]) paged(source *cache.ListWatch) *cache.ListWatch {
	return &cache.ListWatch{WatchFuncWithContext: source.WatchWithContext, ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		if options.ResourceVersion == "0" {
			options.ResourceVersion = ""
		}
		if options.ResourceVersion == "" {
			options.Limit = min(options.Limit, pageSize)
		}
		page, err := source.ListWithContext(ctx, options)
		if err != nil {
			return nil, err
		}
		position, err := meta.ListAccessor(page)
		if err != nil {
			return nil, err
		}
		kept := &internalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: position.GetResourceVersion(), Continue: position.GetContinue()}}
		// With copies, one object that is kept whole does not keep its page.
		return kept, meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			object, _ := item.(T)
			kept.Items = append(kept.Items, o.api.stored(object))
			return nil
		})
	}}
}
