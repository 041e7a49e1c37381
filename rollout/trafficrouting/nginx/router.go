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
	"github.com/argoproj/argo-rollouts/rollout/trafficrouting"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/types"
	networkingclient "k8s.io/client-go/kubernetes/typed/networking/v1"

	"github.com/rollouts-edge/rollouts-edge/pkg/apis/routing"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// Type names the router.
const Type = "Nginx"

type (
	ingress = networkingv1.Ingress
	change  = core.Change[*ingress]
)

// Config is what the router works with.
type Config struct {
	// Client may be nil for a router that only previews.
	Client    networkingclient.NetworkingV1Interface
	Ingresses *core.Cache[*networkingv1.Ingress]
	Services  core.Services
	// ClassController returns the controller of an IngressClass, or "" when it is not known.
	ClassController func(ctx context.Context, class string) string
	// Concurrency bounds one Rollout's writes in flight.
	Concurrency int
}

// Router serves trafficRouting.nginx for all Rollouts.
type Router struct {
	config Config
	client *client
	writer *core.Writer[*ingress]
}

// Reconciler moves one Rollout's traffic on its Ingresses, for one pass.
type Reconciler struct {
	*core.PlanReconciler[*networkingv1.Ingress]
}

var (
	_ core.Router                             = (*Router)(nil)
	_ trafficrouting.TrafficRoutingReconciler = Reconciler{}
)

// NewRouter returns the NGINX router.
func NewRouter(config Config) *Router {
	api := &client{api: config.Client}
	return &Router{config: config, client: api, writer: &core.Writer[*ingress]{
		Router: Type, Kind: core.KindIngress, Cache: config.Ingresses, Client: api, Concurrency: config.Concurrency,
		Remedy: "the Rollout owns this canary, so exclude it from that tool",
	}}
}

// Type implements core.Router.
func (*Router) Type() string { return Type }

// Named implements core.Router.
func (*Router) Named(ro *v1alpha1.Rollout) bool { return routing.HasNginx(ro) }

// Features implements core.Router.
func (*Router) Features() core.Features { return core.Features{HeaderRoutes: true} }

// Outlives implements core.Router. A deletion may orphan the canaries, and a finalizer may hold them.
func (r *Router) Outlives(rollout types.NamespacedName) bool {
	return slices.ContainsFunc(canariesOf(rollout, r.config.Ingresses), reachable)
}

// Run implements core.Router. The Ingress informer is the engine's, so there is nothing to run.
func (*Router) Run(context.Context, func([]core.Key)) error { return nil }

// planner sets retry if a class could not be looked up.
func (r *Router) planner(ctx context.Context, pass core.Pass, retry *bool) planner {
	spec, _ := routing.NginxOf(pass.Rollout)
	return planner{
		rollout: pass.Rollout, spec: spec, canaryReady: pass.CanaryReady,
		ingresses: r.config.Ingresses, services: r.config.Services,
		classController: func(class string) string {
			var why lookup
			controller := r.config.ClassController(context.WithValue(ctx, lookupKey{}, &why), class)
			if *retry = *retry || why.failed; why.absent {
				return noSuchClass
			}
			return controller
		},
		mayDelete: r.client.deletes.assumed(pass.Rollout.Namespace),
	}
}

// Reconciler implements core.Router.
func (r *Router) Reconciler(ctx context.Context, pass core.Pass) core.Reconciler {
	return Reconciler{core.NewPlanReconciler(ctx, r.writer, pass.History, func(target core.Target) core.Plan[*ingress] {
		var failed bool
		plan := r.planner(ctx, pass, &failed).plan(target.Weight)
		if failed {
			plan.RetryAfter = core.Sooner(plan.RetryAfter, classRetry)
		}
		return plan
	})}
}

// Preview implements core.Router.
func (r *Router) Preview(ctx context.Context, pass core.Pass, target core.Target) core.Preview {
	p := r.planner(ctx, pass, new(bool))
	plan := p.plan(target.Weight)
	return plan.Preview(p.describe())
}

// Withdraw implements core.Router.
func (r *Router) Withdraw(ctx context.Context, pass core.Pass) core.Outcome {
	return r.writer.Converge(ctx, pass.History, func() core.Plan[*ingress] {
		return planWithdrawal(ownCanaries(pass.Rollout, r.config.Ingresses))
	})
}

// Release implements core.Router.
func (r *Router) Release(ctx context.Context, pass core.Pass) core.Outcome {
	return r.writer.Converge(ctx, pass.History, func() core.Plan[*ingress] {
		return planRelease(pass.Rollout, r.config.Ingresses, r.client.deletes.assumed(pass.Rollout.Namespace))
	})
}

// Interests implements core.Router. Any Ingress on either Service can change
// the split, and an Ingress that the selector picks matters only if it is on one.
func (*Router) Interests(ro *v1alpha1.Rollout) []core.Key {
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
