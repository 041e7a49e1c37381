package openshift

import (
	routev1 "github.com/openshift/api/route/v1"
	routeclient "github.com/openshift/client-go/route/clientset/versioned"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/clock"

	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

const generatedRoutes = "generated-routes"

var resource = core.Resource{Kind: routev1.GroupVersion.WithKind(kindRoute), Plural: "routes", New: func() runtime.Object { return &route{} }, Unavailable: ReasonNoAPI}

// Registration is the router's entry in the registry.
var Registration = core.Registration{Package: "openshift", New: fromEnvironment, Resource: &resource, Proxy: &proxyKind, Permissions: []core.Permission{
	{Why: "Weight Routes.", Rule: core.Allow(routev1.GroupName, "routes", "get", "list", "watch", "patch")},
	{Why: "Detach a generated Route from its Ingress, and delete it at the end.", Rule: core.Allow(routev1.GroupName, "routes", "delete"), OptIn: generatedRoutes},
	{Why: "Copy a renewed certificate, or patch a Route that has an external one.", Rule: core.Allow(routev1.GroupName, "routes/custom-host", "create"), OptIn: generatedRoutes},
	{Why: "Write the marker Route that a router is asked for, and delete it at the end.", Rule: core.Allow(routev1.GroupName, "routes", "create", "delete"), OptIn: core.ProxiesOptIn},
	{Why: "Give the marker its host under .invalid.", Rule: core.Allow(routev1.GroupName, "routes/custom-host", "create"), OptIn: core.ProxiesOptIn},
}}

func fromEnvironment(env core.Environment) (_ core.Router, err error) {
	config := Config{Services: env.Services, InstanceID: env.InstanceID, Concurrency: env.Concurrency, Clock: clock.RealClock{}}
	if env.Ingresses != nil {
		config.Ingresses = env.Ingresses
	}
	if env.Previews {
		config.Routes, err = FixedSource(core.OfType[*route](env.Objects)...)
		return NewRouter(config), err
	}
	client, err := routeclient.NewForConfig(env.REST)
	if err != nil {
		return nil, err
	}
	config.Client, config.Routes = client.RouteV1(), NewSource(client, env.Namespace)
	router := NewRouter(config)
	if env.Namespace == "" {
		router.waiting = &waitingRoutes{api: config.Client}
	}
	return router, nil
}
