// Package gateway moves traffic on the Gateway API's HTTPRoutes and GRPCRoutes. It serves the block of the argoproj-labs plugin.
//
// A route belongs to its user, and several Rollouts may borrow it at once. Its record has what the user declared and each
// Rollout's loan, so the desired route is a function of the live one: take all loans out, and put them in again.
package gateway

import (
	"context"
	"slices"
	"time"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollouts-edge/rollouts-edge/internal/watched"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// Reasons of the findings that are this router's own.
const (
	reasonNoAPI       = "GatewayAPIUnavailable"
	reasonNotAccepted = "RouteNotAccepted"
	reasonLimit       = "RouteLimitReached"
	reasonShadowed    = "HeaderRouteShadowed"
	reasonNamedRule   = "HeaderRouteOnNamedRule"
	reasonDeclared    = "CanaryWeightDeclared"
	reasonNoPods      = "BackendHasNoPods"
)

// router serves one kind of route, for all Rollouts.
type router struct {
	kind   *kind
	env    core.Environment
	client client
	routes *watched.Objects[*route]
}

func (r *router) Type() string { return r.kind.name }
func (*router) Plugin() string { return plugin }

func (*router) Features() core.Features {
	return core.Features{HeaderRoutes: true, Experiments: true, PingPong: true}
}

func (r *router) Named(ro *v1alpha1.Rollout) bool {
	s, found := specOf(ro)
	return found && r.kind.namedIn(s)
}

func (r *router) Interests(ro *v1alpha1.Rollout) (keys []core.Key) {
	s, _ := specOf(ro)
	for _, each := range r.kind.in(s).refs() {
		keys = append(keys, core.Key{Namespace: ro.Namespace, Kind: r.kind.name, Name: each.Name})
	}
	return keys
}

func (r *router) Run(ctx context.Context, changed func([]core.Key)) { r.routes.Run(ctx, changed) }

func (r *router) Forget(rollout types.NamespacedName) { r.routes.Leave(rollout) }

// need returns a planner over the routes beside a Rollout, whether or not they can be had.
func (r *router) need(ctx context.Context, pass core.Pass, wait bool) planner {
	p := r.planner(pass, nil)
	selector, err := metav1.LabelSelectorAsSelector(r.kind.in(p.spec).selector)
	if err != nil {
		selector = labels.Nothing()
	}
	p.routes, p.unavailable = r.routes.Need(ctx, types.NamespacedName{Namespace: pass.Rollout.Namespace, Name: pass.Rollout.Name}, selector, wait)
	return p
}

func (r *router) planner(pass core.Pass, routes *core.Cache[*route]) planner {
	s, _ := specOf(pass.Rollout)
	p := planner{
		kind: r.kind, rollout: pass.Rollout, spec: s, instance: r.env.InstanceID, now: time.Now(),
		routes: routes, services: r.env.Services, pods: pass.Pods, offline: r.env.REST == nil,
	}
	if pass.CanaryReady {
		p.open = core.OpenHeaderRoutes(pass.Rollout)
	}
	return p
}

func (r *router) writer(routes *core.Cache[*route]) *core.Writer[*route] {
	return &core.Writer[*route]{
		Router: r.Type(), Kind: r.kind.name, Cache: routes, Client: r.client, Concurrency: r.env.Concurrency, Remedy: core.IgnoreOurFields(r.kind.name),
	}
}

func (r *router) Apply(ctx context.Context, pass core.Pass, target core.Target) core.Outcome {
	p := r.need(ctx, pass, false)
	return r.writer(p.routes).Write(ctx, pass.History, func() core.Plan[*route] { return p.plan(target) })
}

func (r *router) Preview(ctx context.Context, pass core.Pass, target core.Target) core.Preview {
	return r.need(ctx, pass, true).preview(target)
}

func (r *router) Withdraw(ctx context.Context, pass core.Pass) core.Outcome {
	p := r.need(ctx, pass, false)
	return r.writer(p.routes).Write(ctx, pass.History, p.withdraw)
}

func (r *router) Release(ctx context.Context, pass core.Pass) core.Outcome {
	routes := r.routes.Loaded(pass.Rollout.Namespace)
	if routes == nil {
		return core.Outcome{} // loading them wakes every holder
	}
	return r.writer(routes).Write(ctx, pass.History, r.planner(pass, routes).release)
}

// Outlives leaves the routes that another controller instance borrowed to it.
func (r *router) Outlives(rollout types.NamespacedName) bool {
	routes := r.routes.Loaded(rollout.Namespace)
	return routes != nil && slices.ContainsFunc(routes.Find(core.Holder(rollout.Namespace, rollout.Name)), func(held *route) bool {
		rec, _ := recordOf(held)
		return rec.Loans[rollout.Name].Instance == r.env.InstanceID
	})
}
