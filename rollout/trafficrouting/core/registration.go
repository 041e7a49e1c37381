package core

import (
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// Registration is all that the rest of the product knows of a router.
type Registration struct {
	// New returns nil if the router cannot run in the environment.
	New func(Environment) (Router, error)
	// Resource is the kind that the router steers, if that is not Ingresses, which every environment has.
	Resource *Resource
	// Permissions are what the router needs beyond the stock role.
	Permissions []Permission
	// Proxy is how the proxies behind the router's entry points are asked, or nil.
	Proxy *ProxyKind
}

// Resource is a kind whose API a cluster may lack.
type Resource struct {
	Kind schema.GroupVersionKind
	// OlderVersions are read from files as if they were Kind.
	OlderVersions []string
	Plural        string
	New           func() runtime.Object
	// Unavailable is the reason of the finding that it cannot be read.
	Unavailable string
}

// Permission is one rule of the controller's role.
type Permission struct {
	Why  string
	Rule rbacv1.PolicyRule
	// OptIn names the Kustomize component that grants the rule, if the default one does not.
	OptIn string
}

// Allow returns the rule for verbs on one resource.
func Allow(group, resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
}

// Environment is what a router is built from.
type Environment struct {
	// REST reaches the cluster. It is nil for a router that previews files.
	REST *rest.Config
	// Previews is whether the router is only to preview. It then reads Objects, and watches nothing.
	Previews bool
	Objects  []runtime.Object
	// Ingresses is nil on a cluster with only the legacy Ingress API.
	Ingresses *Cache[*networkingv1.Ingress]
	Services  Services
	// Namespace is the controller's one namespace, or "" for all.
	Namespace, InstanceID string
	// Plugins are those that the engine has loaded.
	Plugins []string
	// Concurrency bounds one Rollout's writes in flight.
	Concurrency int
}

// OfType returns the objects that are a T.
func OfType[T Object](objects []runtime.Object) (found []T) {
	for _, object := range objects {
		if typed, ok := object.(T); ok {
			found = append(found, typed)
		}
	}
	return found
}
