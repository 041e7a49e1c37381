package openshift

import (
	routev1 "github.com/openshift/api/route/v1"
	routeclient "github.com/openshift/client-go/route/clientset/versioned"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollouts-edge/rollouts-edge/internal/watched"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

const generatedRoutes = "generated-routes"

var resource = core.Resource{Kind: routev1.GroupVersion.WithKind(kindRoute), Plural: "routes", New: func() runtime.Object { return &route{} }, Unavailable: reasonNoAPI}

// Registration is the router's entry in the registry.
var Registration = core.Registration{New: fromEnvironment, Resource: &resource, Proxy: &proxyKind, Permissions: []core.Permission{
	{Why: "Weight Routes.", Rule: core.Allow(routev1.GroupName, "routes", "get", "list", "watch", "patch")},
	{Why: "Detach a generated Route from its Ingress, and delete it at the end.", Rule: core.Allow(routev1.GroupName, "routes", "delete"), OptIn: generatedRoutes},
	{Why: "Copy a renewed certificate, or patch a Route that has an external one.", Rule: core.Allow(routev1.GroupName, "routes/custom-host", "create"), OptIn: generatedRoutes},
	{Why: "Write the marker Route that a router is asked for, and delete it at the end.", Rule: core.Allow(routev1.GroupName, "routes", "create", "delete"), OptIn: core.ProxiesOptIn},
	{Why: "Give the marker its host under .invalid.", Rule: core.Allow(routev1.GroupName, "routes/custom-host", "create"), OptIn: core.ProxiesOptIn},
}}

func fromEnvironment(env core.Environment) (core.Router, error) {
	if env.Previews {
		routes, err := watched.Fixed(routeAPI(nil), core.OfType[*route](env.Objects))
		return &router{env: env, routes: routes}, err
	}
	api, err := routeclient.NewForConfig(env.REST)
	if err != nil {
		return nil, err
	}
	r := &router{env: env, client: client{api.RouteV1()}, routes: watched.New(routeAPI(api), env.Namespace)}
	if env.Namespace == "" {
		r.waiting = &waitingRoutes{api: api.RouteV1()}
	}
	return r, nil
}
