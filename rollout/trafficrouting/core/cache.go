package core

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

// Key ties objects to the Rollouts that care about them.
type Key struct{ Namespace, Kind, Name string }

const (
	// Every is the name in a key that stands for all objects of a kind in a namespace.
	Every = "*"
	// KindRollout is the kind in the key of the Rollout that holds an object.
	KindRollout = "Rollout"
)

func (k Key) String() string { return k.Namespace + "/" + k.Kind + "/" + k.Name }

// Holder is the key of the objects that a Rollout holds.
func Holder(namespace, rollout string) Key { return Key{namespace, KindRollout, rollout} }

// Reader looks objects up. Callers must not change what it returns.
type Reader[T Object] interface {
	// Get returns the object, or nil.
	Get(namespace, name string) T
	// Find returns the objects under a key, by name.
	Find(key Key) []T
}

// Cache is an informer's store, overlaid with the replies to our own writes
// until the watch catches up. Without that, an abort straight after a step
// would see the old weight, find nothing to do, and report success.
type Cache[T Object] struct {
	kind  string
	keys  func(T) []Key
	store cache.Indexer

	mu      sync.Mutex
	seen    uint64 // the newest resourceVersion that the watch has delivered
	written map[string]map[string]T
	deleted map[types.UID]bool

	// turns has a channel for each object that is being written. It is closed when that write ends.
	turns sync.Map
}

const keyIndex = "trafficrouting"

// NewCache indexes a store of one kind by keys. A nil store makes an empty one, for use with Load.
func NewCache[T Object](kind string, store cache.Indexer, keys func(T) []Key) (*Cache[T], error) {
	if store == nil {
		store = cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{})
	}
	c := &Cache[T]{kind: kind, keys: keys, store: store, written: map[string]map[string]T{}, deleted: map[types.UID]bool{}}
	err := store.AddIndexers(cache.Indexers{keyIndex: func(item any) ([]string, error) {
		var out []string
		if object, ok := unpack[T](item); ok && !IsMarker(object) {
			for _, key := range c.indexKeys(object) {
				out = append(out, key.String())
			}
		}
		return out, nil
	}})
	if err != nil {
		return nil, fmt.Errorf("indexing the %s cache: %w", kind, err)
	}
	return c, nil
}

func (c *Cache[T]) indexKeys(object T) []Key {
	return append(c.keys(object), Key{object.GetNamespace(), c.kind, Every})
}

// Load fills a cache that no informer feeds.
func (c *Cache[T]) Load(objects ...T) error {
	for _, object := range objects {
		if err := c.store.Add(object); err != nil {
			return fmt.Errorf("loading %s %q: %w", c.kind, object.GetName(), err)
		}
	}
	return nil
}

// Handler returns the event handler that the cache's informer must call.
func (c *Cache[T]) Handler(changed func([]Key)) cache.ResourceEventHandler {
	keysOf := func(item any, gone bool) []Key {
		object, ok := EventObject[T](item)
		if !ok {
			return nil
		}
		c.observe(object, gone)
		if IsMarker(object) {
			return nil
		}
		return append(c.indexKeys(object), Key{object.GetNamespace(), c.kind, object.GetName()})
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(item any) { changed(keysOf(item, false)) },
		UpdateFunc: func(old, item any) { changed(append(keysOf(old, false), keysOf(item, false)...)) },
		DeleteFunc: func(item any) { changed(keysOf(item, true)) },
	}
}

// EventObject returns the object of an informer's event, which for a deletion may come in a tombstone.
func EventObject[T metav1.Object](item any) (T, bool) {
	if tombstone, ok := item.(cache.DeletedFinalStateUnknown); ok {
		item = tombstone.Obj
	}
	return unpack[T](item)
}

// unpack returns the object of an item in a store. To save memory, an item may be just labels and a way to decode the object.
func unpack[T metav1.Object](item any) (T, bool) {
	if packed, ok := item.(interface{ Unpack() T }); ok {
		return packed.Unpack(), true
	}
	object, ok := item.(T)
	return object, ok
}

func version[T Object](object T) uint64 {
	n, _ := strconv.ParseUint(object.GetResourceVersion(), 10, 64) // zero turns the overlay off
	return n
}

func (c *Cache[T]) observe(object T, gone bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seen = max(c.seen, version(object))
	if gone {
		delete(c.deleted, object.GetUID())
	}
	recent, ok := c.written[object.GetNamespace()][object.GetName()]
	if ok && (version(recent) <= version(object) || gone && recent.GetUID() == object.GetUID()) {
		c.forget(object)
	}
}

func (c *Cache[T]) forget(object T) {
	namespace := object.GetNamespace()
	delete(c.written[namespace], object.GetName())
	if len(c.written[namespace]) == 0 {
		delete(c.written, namespace)
	}
}

// takeTurn waits until no other Rollout is writing an object, or until that write has stalled. Rollouts that share
// an object would otherwise all write at once, and all but one meet a conflict, again and again.
func (c *Cache[T]) takeTurn(object T) (end func()) {
	name, mine, stalled := cache.MetaObjectToName(object), make(chan struct{}), time.After(stallAfter)
	for {
		held, taken := c.turns.LoadOrStore(name, mine)
		if !taken {
			return func() { c.turns.Delete(name); close(mine) }
		}
		theirs, _ := held.(chan struct{})
		select {
		case <-theirs:
		case <-stalled:
			return func() {}
		}
	}
}

// put notes an object as the API server returned it.
func (c *Cache[T]) put(object T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.deleted, object.GetUID())
	if version(object) <= c.seen {
		return
	}
	if c.written[object.GetNamespace()] == nil {
		c.written[object.GetNamespace()] = map[string]T{}
	}
	c.written[object.GetNamespace()][object.GetName()] = object
}

// drop notes that the API server no longer has an object.
func (c *Cache[T]) drop(object T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forget(object)
	if stored := c.stored(object.GetNamespace(), object.GetName()); !isNil(stored) && stored.GetUID() == object.GetUID() {
		c.deleted[object.GetUID()] = true
	}
}

func (c *Cache[T]) stored(namespace, name string) T {
	item, _, _ := c.store.GetByKey(cache.NewObjectName(namespace, name).String()) // an in-memory store never fails
	object, _ := unpack[T](item)
	return object
}

// Get implements Reader.
func (c *Cache[T]) Get(namespace, name string) T {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.get(namespace, name)
}

func (c *Cache[T]) get(namespace, name string) (none T) {
	stored := c.stored(namespace, name)
	if recent, ok := c.written[namespace][name]; ok {
		if isNil(stored) && version(recent) > c.seen || !isNil(stored) && version(recent) > version(stored) {
			return recent
		}
	}
	if isNil(stored) || c.deleted[stored.GetUID()] || IsMarker(stored) {
		return none
	}
	return stored
}

// Find implements Reader.
func (c *Cache[T]) Find(key Key) []T { return c.find(key, labels.Everything()) }

// find returns the objects under a key, but may leave out those that a selector does not pick.
func (c *Cache[T]) find(key Key, selector labels.Selector) []T {
	c.mu.Lock()
	defer c.mu.Unlock()
	var found []T
	items, _ := c.store.ByIndex(keyIndex, key.String()) // NewCache added the index
	for _, item := range items {
		if packed, ok := item.(labels.Labels); ok && !selector.Matches(packed) {
			continue
		}
		if object, ok := unpack[T](item); ok && !c.deleted[object.GetUID()] && isNil(c.written[key.Namespace][object.GetName()]) {
			found = append(found, object)
		}
	}
	for name := range c.written[key.Namespace] {
		if object := c.get(key.Namespace, name); !isNil(object) && slices.Contains(c.indexKeys(object), key) {
			found = append(found, object)
		}
	}
	slices.SortFunc(found, func(a, b T) int { return strings.Compare(a.GetName(), b.GetName()) })
	return found
}

// Holders returns the key of each Rollout that holds an object which the watch has delivered.
func (c *Cache[T]) Holders() (holders []Key) {
	for _, value := range c.store.ListIndexFuncValues(keyIndex) {
		if namespace, name, ok := strings.Cut(value, "/"+KindRollout+"/"); ok && !strings.Contains(namespace, "/") {
			holders = append(holders, Holder(namespace, name))
		}
	}
	return holders
}
