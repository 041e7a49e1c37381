package nginx

import (
	networkingv1 "k8s.io/api/networking/v1"
	networkingclient "k8s.io/client-go/kubernetes/typed/networking/v1"

	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// Registration is the router's entry in the registry.
var Registration = core.Registration{New: fromEnvironment, Proxy: &proxyKind, Permissions: []core.Permission{
	{Why: "Remove a canary Ingress that is no longer wanted.", Rule: core.Allow(networkingv1.GroupName, "ingresses", "delete")},
	{Why: "Warn about a class that ignores canaries. It has no effect in a namespaced Role.", Rule: core.Allow(networkingv1.GroupName, "ingressclasses", "get")},
}}

func fromEnvironment(env core.Environment) (core.Router, error) {
	if env.Ingresses == nil {
		return nil, nil // NGINX stays the engine's
	}
	if env.REST == nil {
		return New(env, nil), nil
	}
	api, err := networkingclient.NewForConfig(env.REST)
	return New(env, api), err
}
