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
	"time"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	routev1 "github.com/openshift/api/route/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollouts-edge/rollouts-edge/internal/watched"
	"github.com/rollouts-edge/rollouts-edge/pkg/apis/routing"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

type (
	route  = routev1.Route
	change = core.Change[*route]
)

// router serves trafficRouting.openshift for all Rollouts.
type router struct {
	env     core.Environment
	client  client
	routes  *watched.Objects[*route]
	waiting *waitingRoutes
}

func (*router) Plugin() string { return "" }

func (r *router) Forget(rollout types.NamespacedName) { r.routes.Leave(rollout) }

func (*router) Type() string { return "OpenShift" }

func (*router) Named(ro *v1alpha1.Rollout) bool { return routing.HasOpenShift(ro) }

func (*router) Features() core.Features { return core.Features{Experiments: true, PingPong: true} }

func (r *router) Run(ctx context.Context, changed func([]core.Key)) { r.routes.Run(ctx, changed) }

func (r *router) writer(routes *core.Cache[*route]) *core.Writer[*route] {
	return &core.Writer[*route]{
		Router: r.Type(), Kind: kindRoute, Cache: routes, Client: r.client, Concurrency: r.env.Concurrency,
		Remedy: core.IgnoreOurFields(kindRoute),
	}
}

func (r *router) planner(pass core.Pass, routes *core.Cache[*route]) planner {
	spec, _ := routing.OpenShiftOf(pass.Rollout)
	return planner{
		rollout: pass.Rollout, spec: spec, instance: r.env.InstanceID, now: time.Now(), pods: pass.Pods,
		routes: routes, ingresses: r.env.Ingresses, services: r.env.Services, waiting: r.waiting,
	}
}

// need returns a planner over the Routes beside a Rollout, and why they cannot be had, if so.
func (r *router) need(ctx context.Context, pass core.Pass, wait bool) (p planner, err error) {
	p = r.planner(pass, nil)
	selector := labels.Nothing()
	if p.spec != nil {
		selector, _ = metav1.LabelSelectorAsSelector(p.spec.RouteSelector) // it is valid, or the block would not be
	}
	p.routes, err = r.routes.Need(ctx, types.NamespacedName{Namespace: pass.Rollout.Namespace, Name: pass.Rollout.Name}, selector, wait)
	return p, err
}

func (r *router) Apply(ctx context.Context, pass core.Pass, target core.Target) core.Outcome {
	p, err := r.need(ctx, pass, false)
	return r.writer(p.routes).Write(ctx, pass.History, func() core.Plan[*route] { return p.planUnless(err, target) })
}

func (r *router) Preview(ctx context.Context, pass core.Pass, target core.Target) core.Preview {
	p, err := r.need(ctx, pass, true)
	plan := p.planUnless(err, target)
	if err != nil {
		return plan.Preview(nil)
	}
	return plan.Preview(p.describe())
}

// Routes that cannot be read yet are not known to be back.
func (r *router) Withdraw(ctx context.Context, pass core.Pass) core.Outcome {
	p, err := r.need(ctx, pass, false)
	return r.writer(p.routes).Write(ctx, pass.History, func() (plan core.Plan[*route]) {
		if err != nil {
			return p.planUnless(err, core.Target{})
		}
		p.withdraw(&plan)
		return plan
	})
}

func (r *router) Release(ctx context.Context, pass core.Pass) core.Outcome {
	routes := r.routes.Loaded(pass.Rollout.Namespace)
	if routes == nil {
		return core.Outcome{} // loading them wakes every holder
	}
	return r.writer(routes).Write(ctx, pass.History, func() (plan core.Plan[*route]) {
		r.planner(pass, routes).handBackAllBut(&plan, nil, true)
		return plan
	})
}

// Routes that another controller instance borrowed are left to it.
func (r *router) Outlives(rollout types.NamespacedName) bool {
	routes := r.routes.Loaded(rollout.Namespace)
	if routes == nil {
		return false
	}
	for _, held := range routes.Find(core.Holder(rollout.Namespace, rollout.Name)) {
		if rec, _ := recordOf(held); rec != nil && rec.Instance == r.env.InstanceID {
			return true
		}
	}
	return false
}

// The watch itself wakes the Rollouts whose selectors match.
func (*router) Interests(ro *v1alpha1.Rollout) []core.Key {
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
	return keys
}
