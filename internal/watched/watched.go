// Package watched caches the objects of an API that a cluster may lack or withhold.
//
// It watches a namespace only while a Rollout there needs the objects or holds some, so the cluster's other
// objects cost no memory and delay no abort. A missing API or permission never blocks start-up, and is never read as "no objects".
package watched

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	log "github.com/sirupsen/logrus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/tools/cache"

	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

const (
	retryWhenNeeded = 3 * time.Second
	retryWhenIdle   = time.Minute
	// firstLoadPatience is how long a caller may wait for the first answer, so that "not loaded" seldom reaches a user.
	firstLoadPatience = 10 * time.Second
)

// Why objects cannot be had. Any other error is a passing one.
var (
	// ErrLoading is the answer until a namespace's objects have been listed.
	ErrLoading = errors.New("they are still being loaded")
	// ErrAbsent and ErrForbidden start the messages of API.Explain.
	ErrAbsent    = errors.New("this cluster does not serve")
	ErrForbidden = errors.New("the controller may not list and watch")
)

// Finding says why a Rollout's objects cannot be had. Only what will not mend by itself can make the block, at path, invalid.
func Finding(err error, kind, reason string, path *field.Path) core.Finding {
	switch {
	case errors.Is(err, ErrLoading):
		return core.Finding{Effect: core.Wait, Reason: reason, Message: "the " + kind + "s are still being loaded"}
	case errors.Is(err, ErrAbsent), errors.Is(err, ErrForbidden):
		return core.Finding{Effect: core.Hold, Reason: reason, Message: err.Error(), Field: path}
	}
	return core.Finding{Effect: core.Hold, Reason: reason, Message: err.Error()}
}

// API describes one kind of object.
type API[T core.Object] struct {
	Kind  string
	Empty T
	// In reaches the objects of a namespace, or of all for "".
	In func(namespace string) *cache.ListWatch
	// Keys indexes an object, and Slim takes out of it what the cache should not hold.
	Keys func(T) []core.Key
	Slim func(T) T
	// Codec, if set, packs the objects that no Rollout holds. Each read decodes them, so it must be quick.
	Codec *Codec[T]
	// HeldLabel marks the objects that a Rollout has yet to hand back.
	HeldLabel string
	// AskOnce keeps a cluster that forbids the API from being asked again, until a Rollout needs it. One that lacks it never is.
	AskOnce bool
	// Explain turns a NotFound or a Forbidden into ErrAbsent or ErrForbidden, with the remedy.
	Explain func(error) error
}

// Objects is the caches of one API, by namespace.
type Objects[T core.Object] struct {
	api API[T]
	// scope is the controller's namespace, or "" for all.
	scope string
	// fixed, if set, stands for every namespace, and nothing is watched.
	fixed *core.Cache[T]

	mu         sync.Mutex
	namespaces map[string]*namespace[T]
	// start is nil until Run.
	start func(*namespace[T])
}

type namespace[T core.Object] struct {
	name string
	// users has the Rollouts that keep the watch alive, each with its selector.
	users    map[string]labels.Selector
	stop     context.CancelFunc
	answered chan struct{}
	patience time.Time
	// held is what Rollouts held at start-up. It lets an abort begin while cache, which may be large, is loading.
	held, cache *core.Cache[T]
	err         error
	// holders are the Rollouts that held objects when those could last be read.
	holders sets.Set[string]
}

// New returns the objects within a controller's namespace, or within all for "".
func New[T core.Object](api API[T], scope string) *Objects[T] {
	return &Objects[T]{api: api, scope: scope, namespaces: map[string]*namespace[T]{}}
}

// Fixed returns objects that were read once, for previews. It takes them over.
func Fixed[T core.Object](api API[T], objects []T) (*Objects[T], error) {
	fixed, err := core.NewCache(api.Kind, nil, api.Keys)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		api.Slim(object)
	}
	return &Objects[T]{api: api, fixed: fixed}, fixed.Load(objects...)
}

// Need has a Rollout's namespace watched, and returns its objects or why they cannot be had. It waits a while
// for the first list only if told to. With ErrLoading it may return the objects that Rollouts hold, and no others.
// Changes to objects that the selector picks, or picked, wake the Rollout.
func (o *Objects[T]) Need(ctx context.Context, rollout types.NamespacedName, selector labels.Selector, wait bool) (*core.Cache[T], error) {
	if o.fixed != nil {
		return o.fixed, nil
	}
	o.mu.Lock()
	ns := o.join(rollout)
	ns.users[rollout.Name] = selector
	o.mu.Unlock()
	if wait {
		select {
		case <-ns.answered:
		case <-time.After(time.Until(ns.patience)):
		case <-ctx.Done():
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if errors.Is(ns.err, ErrLoading) {
		return ns.held, ns.err
	}
	return ns.cache, ns.err
}

func (o *Objects[T]) join(rollout types.NamespacedName) *namespace[T] {
	ns := o.namespaces[rollout.Namespace]
	if ns == nil {
		ns = &namespace[T]{name: rollout.Namespace, users: map[string]labels.Selector{}, answered: make(chan struct{}), patience: time.Now().Add(firstLoadPatience), err: ErrLoading, holders: sets.New[string]()}
		if o.namespaces[ns.name] = ns; o.start != nil {
			o.start(ns)
		}
	}
	if ns.users[rollout.Name] == nil {
		ns.users[rollout.Name] = labels.Nothing()
	}
	return ns
}

// Loaded returns a namespace's objects if they are at hand, or nil.
func (o *Objects[T]) Loaded(name string) *core.Cache[T] {
	o.mu.Lock()
	defer o.mu.Unlock()
	if ns := o.namespaces[name]; ns != nil {
		return ns.cache
	}
	return nil
}

// Leave says that a Rollout needs the objects no more. The watch ends with its last user, unless that may still hold some.
func (o *Objects[T]) Leave(rollout types.NamespacedName) {
	o.mu.Lock()
	defer o.mu.Unlock()
	ns := o.namespaces[rollout.Namespace]
	if ns == nil || ns.stop == nil || ns.mayHold(rollout.Name) {
		return
	}
	if delete(ns.users, rollout.Name); len(ns.users) == 0 {
		ns.stop()
		delete(o.namespaces, ns.name)
	}
}

// mayHold reports whether a Rollout may have objects to hand back. Any answer after ErrLoading wakes it, so that it asks again.
func (ns *namespace[T]) mayHold(rollout string) bool {
	if ns.cache != nil {
		return len(ns.cache.Find(core.Holder(ns.name, rollout))) > 0
	}
	return errors.Is(ns.err, ErrLoading) || ns.holders.Has(rollout) && !errors.Is(ns.err, ErrAbsent)
}

// Run keeps the caches current until ctx ends, and calls changed with the keys of each object that changes.
func (o *Objects[T]) Run(ctx context.Context, changed func([]core.Key)) {
	o.mu.Lock()
	o.start = func(ns *namespace[T]) {
		var watching context.Context
		watching, ns.stop = context.WithCancel(ctx) //nolint:gosec // Leave calls it
		go o.follow(watching, ns, changed)
	}
	for _, ns := range o.namespaces {
		o.start(ns)
	}
	o.mu.Unlock()

	// An earlier run may have left objects with Rollouts that are gone, or that name them no more.
	// The API server's cache answers first, for an abort that is waiting. The list that cannot be stale may take seconds.
	_ = o.joinHolders(ctx, "0", changed)
	for err := o.joinHolders(ctx, "", changed); err != nil; err = o.joinHolders(ctx, "", changed) {
		delay := retryWhenNeeded
		if withheld(err) && (o.api.AskOnce || errors.Is(o.api.Explain(err), ErrAbsent)) {
			break
		} else if withheld(err) {
			delay = retryWhenIdle
		}
		if !sleep(ctx, delay) {
			return
		}
	}
	<-ctx.Done()
}

func (o *Objects[T]) joinHolders(ctx context.Context, resourceVersion string, changed func([]core.Key)) error {
	list, err := o.api.In(o.scope).ListWithContext(ctx, metav1.ListOptions{LabelSelector: o.api.HeldLabel, ResourceVersion: resourceVersion})
	if err != nil {
		return err
	}
	var holders []core.Key
	defer func() { changed(holders) }()
	o.mu.Lock()
	defer o.mu.Unlock()
	return meta.EachListItem(list, func(item runtime.Object) (err error) {
		object, _ := item.(T)
		for _, key := range o.api.Keys(object) {
			if key.Kind != core.KindRollout {
				continue
			}
			holders = append(holders, key)
			ns := o.join(types.NamespacedName{Namespace: key.Namespace, Name: key.Name})
			ns.holders.Insert(key.Name)
			if !errors.Is(ns.err, ErrLoading) {
				continue
			}
			if ns.held == nil {
				if ns.held, err = core.NewCache(o.api.Kind, nil, o.api.Keys); err != nil {
					return err
				}
			}
			err = ns.held.Load(o.api.Slim(object))
		}
		return err
	})
}

func withheld(err error) bool { return apierrors.IsNotFound(err) || apierrors.IsForbidden(err) }

func sleep(ctx context.Context, delay time.Duration) bool {
	select {
	case <-time.After(delay):
		return true
	case <-ctx.Done():
		return false
	}
}

// follow watches one namespace until ctx ends.
func (o *Objects[T]) follow(ctx context.Context, ns *namespace[T], changed func([]core.Key)) {
	for {
		err := core.Recovering(func() error { return o.watch(ctx, ns, changed) })
		switch {
		case ctx.Err() != nil:
			return
		case withheld(err):
			err = o.api.Explain(err)
		default:
			err = fmt.Errorf("the API of %ss does not answer: %w", o.api.Kind, err)
		}
		if o.publish(ns, nil, err, changed); !sleep(ctx, retryWhenNeeded) {
			return
		}
	}
}

// publish wakes the namespace's users if the answer is news.
func (o *Objects[T]) publish(ns *namespace[T], objects *core.Cache[T], err error, changed func([]core.Key)) {
	o.mu.Lock()
	if errors.Is(ns.err, ErrLoading) {
		close(ns.answered)
	}
	news := ns.cache != objects || fmt.Sprint(ns.err) != fmt.Sprint(err)
	if ns.cache != nil {
		ns.holders = sets.New[string]()
		for _, key := range ns.cache.Holders() {
			ns.holders.Insert(key.Name)
		}
	}
	ns.held, ns.cache, ns.err = nil, objects, err
	o.mu.Unlock()
	if !news {
		return
	}
	keys := o.users(ns, func(labels.Selector) bool { return true })
	if err != nil {
		log.WithField("namespace", ns.name).Warnf("%ss are not available: %v", o.api.Kind, err)
	} else {
		keys = append(keys, objects.Holders()...)
	}
	changed(keys)
}

func (o *Objects[T]) users(ns *namespace[T], concerned func(labels.Selector) bool) (keys []core.Key) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for name, selector := range ns.users {
		if concerned(selector) {
			keys = append(keys, core.Holder(ns.name, name))
		}
	}
	return keys
}
