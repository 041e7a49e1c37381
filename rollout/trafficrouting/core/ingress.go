package core

import (
	"encoding/json"
	"fmt"
	"iter"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"
)

// Kinds in the keys of Ingresses, which both routers read.
const (
	KindIngress = "Ingress"
	// KindBackend keys the Ingresses with a backend on the Service of that name.
	KindBackend = "IngressBackend"
)

// NewIngressCache indexes Ingresses by their backends and by the Rollout that controls them, or did until it orphaned them.
func NewIngressCache(store cache.Indexer) (*Cache[*networkingv1.Ingress], error) {
	return NewCache(KindIngress, store, func(ing *networkingv1.Ingress) []Key {
		var keys []Key
		seen := map[string]bool{}
		for backend := range ServiceBackends(ing) {
			if !seen[backend.Name] {
				seen[backend.Name] = true
				keys = append(keys, Key{ing.Namespace, KindBackend, backend.Name})
			}
		}
		if owner := metav1.GetControllerOfNoCopy(ing); owner != nil && owner.Kind == KindRollout {
			keys = append(keys, Holder(ing.Namespace, owner.Name))
		} else if text, ok := ing.Annotations[RecordKey]; ok && owner == nil {
			var orphan struct{ Rollout string }
			if json.Unmarshal([]byte(text), &orphan) == nil && orphan.Rollout != "" {
				keys = append(keys, Holder(ing.Namespace, orphan.Rollout))
			}
		}
		return keys
	})
}

// NoDNS returns the annotations with which external-dns skips an object, as one that names another controller.
func NoDNS() map[string]string {
	return map[string]string{"external-dns.alpha.kubernetes.io/controller": FieldManager, "external-dns.kubernetes.io/controller": FieldManager}
}

// ServicePaths yields each path that leads to a Service, with its rule's host.
func ServicePaths(ing *networkingv1.Ingress) iter.Seq2[string, networkingv1.HTTPIngressPath] {
	return func(yield func(string, networkingv1.HTTPIngressPath) bool) {
		for _, rule := range ing.Spec.Rules {
			if rule.HTTP == nil {
				continue
			}
			for _, path := range rule.HTTP.Paths {
				if path.Backend.Service != nil && !yield(rule.Host, path) {
					return
				}
			}
		}
	}
}

// ServiceBackends yields each Service and port that an Ingress names, its default backend included.
func ServiceBackends(ing *networkingv1.Ingress) iter.Seq[networkingv1.IngressServiceBackend] {
	return func(yield func(networkingv1.IngressServiceBackend) bool) {
		for _, path := range ServicePaths(ing) {
			if !yield(*path.Backend.Service) {
				return
			}
		}
		if fallback := ing.Spec.DefaultBackend; fallback != nil && fallback.Service != nil {
			yield(*fallback.Service)
		}
	}
}

// PortText returns a backend's port as the user wrote it.
func PortText(port networkingv1.ServiceBackendPort) string {
	if port.Name != "" {
		return port.Name
	}
	return fmt.Sprint(port.Number)
}

// Selected returns the objects of a kind that a validated selector picks. A nil selector picks none.
func Selected[T Object](reader Reader[T], namespace, kind string, selector *metav1.LabelSelector) []T {
	matcher, err := metav1.LabelSelectorAsSelector(selector)
	if selector == nil || err != nil {
		return nil
	}
	find := reader.Find
	if cached, ok := reader.(*Cache[T]); ok {
		find = func(key Key) []T { return cached.find(key, matcher) }
	}
	var picked []T
	for _, object := range find(Key{namespace, kind, Every}) {
		if matcher.Matches(labels.Set(object.GetLabels())) {
			picked = append(picked, object)
		}
	}
	return picked
}
