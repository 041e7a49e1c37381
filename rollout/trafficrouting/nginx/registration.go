package nginx

import (
	"context"

	networkingv1 "k8s.io/api/networking/v1"
	networkingclient "k8s.io/client-go/kubernetes/typed/networking/v1"

	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// Registration is the router's entry in the registry.
var Registration = core.Registration{Package: "nginx", New: fromEnvironment, Proxy: &proxyKind, Permissions: []core.Permission{
	{Why: "Remove a canary Ingress that is no longer wanted.", Rule: core.Allow(networkingv1.GroupName, "ingresses", "delete")},
	{Why: "Warn about a class that ignores canaries. It has no effect in a namespaced Role.", Rule: core.Allow(networkingv1.GroupName, "ingressclasses", "get")},
}}

func fromEnvironment(env core.Environment) (core.Router, error) {
	if env.Ingresses == nil {
		return nil, nil // NGINX stays the engine's
	}
	config := Config{Ingresses: env.Ingresses, Services: env.Services, Concurrency: env.Concurrency, ClassController: func(_ context.Context, class string) string {
		for _, found := range core.OfType[*networkingv1.IngressClass](env.Objects) {
			if found.Name == class {
				return found.Spec.Controller
			}
		}
		return ""
	}}
	if env.REST != nil {
		client, err := networkingclient.NewForConfig(env.REST)
		if err != nil {
			return nil, err
		}
		config.Client, config.ClassController = client, ClassLookup(client)
	}
	return NewRouter(config), nil
}
