package watched

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// Codec turns an object into bytes, and those bytes into an equal object.
type Codec[T core.Object] struct {
	Encode func(T) []byte
	Decode func([]byte) T
}

// packed stands in an informer's store for an object that no Rollout holds. Most of a
// namespace's objects are never read, and as bytes they take a fraction of the memory. It never changes.
type packed[T core.Object] struct {
	codec *Codec[T]
	data  []byte
	// labels has each key and then its value, so that a selector decodes only what it picks.
	labels []string
}

// stored returns an object in the form in which the cache keeps it.
func (api API[T]) stored(object T) runtime.Object {
	object = api.Slim(object)
	if _, held := object.GetLabels()[api.HeldLabel]; held || api.Codec == nil {
		return object
	}
	p := &packed[T]{codec: api.Codec, data: api.Codec.Encode(object), labels: make([]string, 0, 2*len(object.GetLabels()))}
	for key, value := range object.GetLabels() {
		p.labels = append(p.labels, key, value)
	}
	return p
}

// Unpack and the three methods of labels.Labels are what a core.Cache asks of it.
func (p *packed[T]) Unpack() T { return p.codec.Decode(p.data) }

func (p *packed[T]) Lookup(key string) (string, bool) {
	for i := 0; i < len(p.labels); i += 2 {
		if p.labels[i] == key {
			return p.labels[i+1], true
		}
	}
	return "", false
}

func (p *packed[T]) Has(key string) bool {
	_, has := p.Lookup(key)
	return has
}

func (p *packed[T]) Get(key string) string {
	value, _ := p.Lookup(key)
	return value
}

// GetObjectMeta and the two methods of runtime.Object are what an informer asks of it.
func (p *packed[T]) GetObjectMeta() metav1.Object   { return p.Unpack() }
func (*packed[T]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (p *packed[T]) DeepCopyObject() runtime.Object { return p }
