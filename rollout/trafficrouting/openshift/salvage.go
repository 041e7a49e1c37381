package openshift

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	routev1 "github.com/openshift/api/route/v1"
	"k8s.io/utils/ptr"

	"github.com/rollouts-edge/rollouts-edge/pkg/apis/routing"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// salvage takes the canary's share off each Route that the Rollout names and whose record is damaged or newer. What the
// user declared cannot be read, so the stable Service gets that share, and other backends stay as they are.
func (p planner) salvage(plan *core.Plan[*route]) {
	for _, r := range p.named() {
		_, unreadable := recordOf(r)
		if unreadable == nil {
			continue
		}
		live := backendsOf(r)
		services := p.rolesFor(live)
		ours := []string{services.stable, services.canary}
		for _, share := range ptr.Deref(p.rollout.Status.Canary.Weights, v1alpha1.TrafficWeights{}).Additional {
			ours = append(ours, share.ServiceName)
		}
		at := slices.IndexFunc(live, func(backend routev1.RouteTargetReference) bool { return slices.Contains(ours, backend.Name) })
		if at < 0 {
			continue
		}
		declared := slices.Insert(live.without(ours...), at, routev1.RouteTargetReference{
			Kind: "Service", Name: services.stable, Weight: ptr.To(min(live.sum(ours), maxBackendWeight)),
		})
		if errors.Is(unreadable, core.ErrNewerRecord) {
			if live.sum(ours[1:]) > 0 {
				desired := editable(r)
				declared.writeTo(desired)
				propose(plan, r, desired, false, "")
			}
			continue
		}
		desired := restored(r, nil)
		declared.writeTo(desired)
		if sourceIngress(r) != nil {
			// With a sound record it is handed back like any other detached Route.
			setRecord(desired, loan{rollout: p.rollout.Name, instance: p.instance, services: services}.record(declared, declared))
		}
		propose(plan, r, desired, false, "")
		plan.Findings = slices.DeleteFunc(plan.Findings, func(finding core.Finding) bool {
			return finding.Object == r.Name && finding.Reason == core.ReasonRefused
		})
		plan.Note(core.Advise, reasonDamaged, r.Name, fmt.Sprintf(
			"Route %q had an unreadable %s annotation, so Service %q gets the canary's share back without it; check the Route's weights and annotations", r.Name, core.RecordKey, services.stable))
	}
}

// unsplitUnrecorded takes the canary's share off each Route that the Rollout names and that has no record, as the plugin leaves it.
func (p planner) unsplitUnrecorded(plan *core.Plan[*route]) {
	for _, r := range p.named() {
		if _, recorded := r.Annotations[core.RecordKey]; recorded || sourceIngress(r) != nil {
			continue
		}
		desired := editable(r)
		backendsOf(r).unsplit(p.rolesFor(backendsOf(r))).writeTo(desired)
		if !same(r, desired) {
			servedBy(plan, r)
			propose(plan, r, desired, false, "")
		}
	}
}

// named returns the Routes that the Rollout's block lists, selects or reaches through an Ingress, each once. The block need not be valid.
func (p planner) named() []*route {
	namespace, spec := p.rollout.Namespace, p.spec
	if spec == nil {
		spec = routing.OpenShiftAsWritten(p.rollout)
	}
	routes := core.Selected(p.routes, namespace, kindRoute, spec.RouteSelector)
	for _, name := range spec.Routes {
		if r := p.routes.Get(namespace, name); r != nil {
			routes = append(routes, r)
		}
	}
	for _, name := range spec.Ingresses {
		routes = append(routes, p.routes.Find(core.Key{Namespace: namespace, Kind: kindGeneratedFrom, Name: name})...)
	}
	slices.SortFunc(routes, func(a, b *route) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(routes, func(a, b *route) bool { return a.Name == b.Name })
}
