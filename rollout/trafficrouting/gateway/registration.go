package gateway

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/rollouts-edge/rollouts-edge/internal/watched"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

var groupVersion = schema.GroupVersion(gatewayv1.GroupVersion)

// kind is HTTPRoute or GRPCRoute. A cluster may have one and not the other, so each has a router of its own.
type kind struct {
	name, plural string
	// older is the version before v1, which has the same fields.
	older string
	in    func(spec) selection
}

var (
	httpRoutes = &kind{"HTTPRoute", "httproutes", "v1beta1", spec.http}
	grpcRoutes = &kind{"GRPCRoute", "grpcroutes", "v1alpha2", spec.grpc}
)

// namedIn gives a block that names no route to the router for HTTPRoutes, which refuses it.
func (k *kind) namedIn(s spec) bool {
	return k.in(s).firstKey() != "" || k == httpRoutes && s.grpc().firstKey() == ""
}

// The routers' entries in the registry.
var (
	HTTPRoutes = httpRoutes.registration(&proxyKind, core.Permission{
		Why: "Write the marker HTTPRoute that a Gateway's proxy is asked for, and delete it at the end.", OptIn: core.ProxiesOptIn,
		Rule: core.Allow(groupVersion.Group, httpRoutes.plural, "create", "delete"),
	})
	GRPCRoutes = grpcRoutes.registration(nil)
)

func (k *kind) registration(proxy *core.ProxyKind, more ...core.Permission) core.Registration {
	return core.Registration{
		New: k.newRouter, Proxy: proxy,
		Resource: &core.Resource{
			Kind: groupVersion.WithKind(k.name), OlderVersions: []string{k.older}, Plural: k.plural, New: func() runtime.Object { return &route{} }, Unavailable: reasonNoAPI,
		},
		Permissions: append([]core.Permission{{Why: "Weight " + k.name + "s.", Rule: core.Allow(groupVersion.Group, k.plural, "get", "list", "watch", "patch")}}, more...),
	}
}

func (k *kind) newRouter(env core.Environment) (_ core.Router, err error) {
	if slices.Contains(env.Plugins, plugin) {
		return nil, nil // the block stays the plugin's
	}
	r := &router{kind: k, env: env, client: client{kind: k}}
	if env.Previews {
		r.routes, err = watched.Fixed(r.client.api(), slices.DeleteFunc(core.OfType[*route](env.Objects), func(each *route) bool { return each.Kind != k.name }))
		return r, err
	}
	r.client, err = newClient(env.REST, k)
	r.routes = watched.New(r.client.api(), env.Namespace)
	return r, err
}
