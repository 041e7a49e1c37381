// Package nginx moves traffic on Ingresses that ingress-nginx, or a controller
// that reads its annotations, serves. Each stable Ingress gets one canary Ingress.
//
// A canary hangs on an upstream (a Service and a port), not on an Ingress, and
// that is the root of most rules here: the oldest canary on an upstream decides
// for all of them, one canary path that matches nothing stops them all, and an
// ordinary Ingress on the canary's upstream takes it away. NGINX reports none of this.
package nginx

import (
	"context"
	"slices"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/types"
	networkingclient "k8s.io/client-go/kubernetes/typed/networking/v1"

	"github.com/rollouts-edge/rollouts-edge/pkg/apis/routing"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

type (
	ingress = networkingv1.Ingress
	change  = core.Change[*ingress]
)

// router serves trafficRouting.nginx for all Rollouts.
type router struct {
	env     core.Environment
	client  *client
	writer  *core.Writer[*ingress]
	classes classLookup
}

// New returns the router. api may be nil for one that only previews files.
func New(env core.Environment, api networkingclient.NetworkingV1Interface) core.Router {
	r := &router{env: env, client: &client{api: api}, classes: classesAmong(env.Objects)}
	if api != nil {
		r.classes = classesFrom(api)
	}
	r.writer = &core.Writer[*ingress]{
		Router: r.Type(), Kind: core.KindIngress, Cache: env.Ingresses, Client: r.client, Concurrency: env.Concurrency,
		Remedy: "the Rollout owns this canary, so exclude it from that tool",
	}
	return r
}

func (*router) Plugin() string { return "" }

func (*router) Forget(types.NamespacedName) {}

func (*router) Type() string { return "Nginx" }

func (*router) Named(ro *v1alpha1.Rollout) bool { return routing.HasNginx(ro) }

func (*router) Features() core.Features { return core.Features{HeaderRoutes: true} }

// A deletion may orphan the canaries, and a finalizer may hold them.
func (r *router) Outlives(rollout types.NamespacedName) bool {
	return slices.ContainsFunc(canariesOf(rollout, r.env.Ingresses), reachable)
}

// The Ingress informer is the engine's, so there is nothing to run.
func (*router) Run(context.Context, func([]core.Key)) {}

func (r *router) planner(ctx context.Context, pass core.Pass) planner {
	spec, _ := routing.NginxOf(pass.Rollout)
	return planner{
		rollout: pass.Rollout, spec: spec, canaryReady: pass.CanaryReady,
		ingresses: r.env.Ingresses, services: r.env.Services,
		class:     func(name string) ingressClass { return r.classes(ctx, name) },
		mayDelete: r.client.deletes.assumed(pass.Rollout.Namespace),
	}
}

func (r *router) Apply(ctx context.Context, pass core.Pass, target core.Target) core.Outcome {
	return r.writer.Write(ctx, pass.History, func() core.Plan[*ingress] { return r.planner(ctx, pass).plan(target.Weight) })
}

func (r *router) Preview(ctx context.Context, pass core.Pass, target core.Target) core.Preview {
	p := r.planner(ctx, pass)
	plan := p.plan(target.Weight)
	return plan.Preview(p.describe())
}

func (r *router) Withdraw(ctx context.Context, pass core.Pass) core.Outcome {
	return r.writer.Write(ctx, pass.History, func() core.Plan[*ingress] {
		return planWithdrawal(ownCanaries(pass.Rollout, r.env.Ingresses))
	})
}

func (r *router) Release(ctx context.Context, pass core.Pass) core.Outcome {
	return r.writer.Write(ctx, pass.History, func() core.Plan[*ingress] {
		return planRelease(pass.Rollout, r.env.Ingresses, r.client.deletes.assumed(pass.Rollout.Namespace))
	})
}

// Any Ingress on either Service can change
// the split, and an Ingress that the selector picks matters only if it is on one.
func (*router) Interests(ro *v1alpha1.Rollout) []core.Key {
	spec, _ := routing.NginxOf(ro)
	if spec == nil {
		return nil
	}
	canary := ro.Spec.Strategy.Canary
	keys := []core.Key{
		{Namespace: ro.Namespace, Kind: core.KindBackend, Name: canary.StableService},
		{Namespace: ro.Namespace, Kind: core.KindBackend, Name: canary.CanaryService},
	}
	for _, ref := range spec.Ingresses() {
		keys = append(keys, core.Key{Namespace: ro.Namespace, Kind: core.KindIngress, Name: ref.Name})
	}
	return keys
}
