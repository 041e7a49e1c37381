// Package openshift moves traffic on OpenShift Routes.
//
// A Route belongs to its user, or to the Ingress that it was generated from, so
// we only borrow it. What it looked like is recorded on the Route itself, in
// the same write that changes it, and any replica can hand it back from that
// record alone. A Route may hold a private key: the cache keeps a digest in its
// place, and nothing here logs or records TLS values.
package openshift

import (
	"context"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"github.com/argoproj/argo-rollouts/rollout/trafficrouting"
	routev1 "github.com/openshift/api/route/v1"
	routeclient "github.com/openshift/client-go/route/clientset/versioned/typed/route/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/rollouts-edge/rollouts-edge/pkg/apis/routing"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// Type names the router.
const Type = "OpenShift"

type (
	route  = routev1.Route
	change = core.Change[*route]
)

// Config is what the router works with.
type Config struct {
	// Client may be nil for a router that only previews.
	Client routeclient.RoutesGetter
	Routes Source
	// Ingresses is nil on a cluster with only the legacy Ingress API.
	Ingresses core.Reader[*networkingv1.Ingress]
	Services  core.Services
	// InstanceID is the controller's --instance-id.
	InstanceID string
	// Concurrency bounds one Rollout's writes in flight.
	Concurrency int
	Clock       clock.PassiveClock
}

// Router serves trafficRouting.openshift for all Rollouts.
type Router struct {
	config  Config
	waiting *waitingRoutes
}

// Reconciler moves one Rollout's traffic on its Routes, for one pass.
type Reconciler struct {
	*core.PlanReconciler[*routev1.Route]
}

var (
	_ core.Router                             = (*Router)(nil)
	_ trafficrouting.TrafficRoutingReconciler = Reconciler{}
)

// NewRouter returns the OpenShift router.
func NewRouter(config Config) *Router { return &Router{config: config} }

// Type implements core.Router.
func (*Router) Type() string { return Type }

// Named implements core.Router.
func (*Router) Named(ro *v1alpha1.Rollout) bool { return routing.HasOpenShift(ro) }

// Features implements core.Router.
func (*Router) Features() core.Features { return core.Features{Experiments: true, PingPong: true} }

// Run implements core.Router.
func (r *Router) Run(ctx context.Context, changed func([]core.Key)) error {
	return r.config.Routes.Run(ctx, changed)
}

func (r *Router) writer(routes *core.Cache[*route]) *core.Writer[*route] {
	return &core.Writer[*route]{
		Router: Type, Kind: kindRoute, Cache: routes, Client: client{r.config.Client}, Concurrency: r.config.Concurrency,
		Remedy: core.IgnoreOurFields(kindRoute),
	}
}

func (r *Router) planner(ro *v1alpha1.Rollout, routes core.Reader[*route]) planner {
	spec, _ := routing.OpenShiftOf(ro)
	return planner{
		rollout: ro, spec: spec, instance: r.config.InstanceID, now: r.config.Clock.Now(),
		routes: routes, ingresses: r.config.Ingresses, services: r.config.Services, waiting: r.waiting,
	}
}

// Reconciler implements core.Router.
func (r *Router) Reconciler(ctx context.Context, pass core.Pass) core.Reconciler {
	routes, err := r.need(ctx, pass)
	return Reconciler{core.NewPlanReconciler(ctx, r.writer(routes), pass.History, func(target core.Target) core.Plan[*route] {
		p := r.planner(pass.Rollout, routes)
		p.pods = ptr.Deref(pass.Pods, nil)
		return p.planUnless(err, target)
	})}
}

// Preview implements core.Router.
func (r *Router) Preview(ctx context.Context, pass core.Pass, target core.Target) core.Preview {
	routes, err := r.need(ctx, pass)
	p := r.planner(pass.Rollout, routes)
	plan := p.planUnless(err, target)
	if err != nil {
		return plan.Preview(nil)
	}
	return plan.Preview(p.describe())
}

// Withdraw implements core.Router. Routes that cannot be read yet are not known to be back.
func (r *Router) Withdraw(ctx context.Context, pass core.Pass) core.Outcome {
	routes, err := r.need(ctx, pass)
	return r.writer(routes).Converge(ctx, pass.History, func() (plan core.Plan[*route]) {
		p := r.planner(pass.Rollout, routes)
		if err != nil {
			return p.planUnless(err, core.Target{})
		}
		p.handBackAllBut(&plan, nil, false)
		p.salvage(&plan)
		return plan
	})
}

// Release implements core.Router.
func (r *Router) Release(ctx context.Context, pass core.Pass) core.Outcome {
	routes := r.loaded(pass.Rollout.Namespace)
	if routes == nil {
		return core.Outcome{} // loading them wakes every holder
	}
	return r.writer(routes).Converge(ctx, pass.History, func() (plan core.Plan[*route]) {
		r.planner(pass.Rollout, routes).handBackAllBut(&plan, nil, true)
		return plan
	})
}

// Outlives implements core.Router. Routes that another controller instance borrowed are left to it.
func (r *Router) Outlives(rollout types.NamespacedName) bool {
	routes := r.loaded(rollout.Namespace)
	if routes == nil {
		return false
	}
	for _, held := range routes.Find(core.Holder(rollout.Namespace, rollout.Name)) {
		if rec, _ := recordOf(held); rec != nil && rec.Instance == r.config.InstanceID {
			return true
		}
	}
	return false
}

// Interests implements core.Router.
func (r *Router) Interests(ro *v1alpha1.Rollout) []core.Key {
	spec, _ := routing.OpenShiftOf(ro)
	if spec == nil {
		return nil
	}
	var keys []core.Key
	add := func(kind, name string) {
		keys = append(keys, core.Key{Namespace: ro.Namespace, Kind: kind, Name: name})
	}
	for _, name := range spec.Routes {
		add(kindRoute, name)
	}
	for _, name := range spec.Ingresses {
		add(core.KindIngress, name)
		add(kindGeneratedFrom, name)
	}
	// Our own Source wakes just the Rollouts whose selectors match.
	if _, matches := r.config.Routes.(watchedSource); spec.RouteSelector != nil && !matches {
		add(kindRoute, core.Every)
	}
	return keys
}
