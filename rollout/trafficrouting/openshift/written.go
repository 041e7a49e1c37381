package openshift

import (
	"fmt"
	"slices"

	"github.com/rollouts-edge/rollouts-edge/pkg/apis/routing"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// writtenRoute is a Route that a user wrote, which is weighted in place.
type writtenRoute struct {
	route *route
	ref   routing.Ref
	// declared is the Route as the user wants it.
	declared *route
	services roles
}

// writtenRoutes returns the Routes under routes and routeSelector, and notes those that cannot take part.
func (p planner) writtenRoutes(plan *core.Plan[*route]) []writtenRoute {
	var out []writtenRoute
	listed := map[string]bool{}
	for _, ref := range p.spec.RouteRefs() {
		listed[ref.Name] = true
		if found := p.routes.Get(p.rollout.Namespace, ref.Name); found == nil {
			plan.Findings = append(plan.Findings, core.Missing(kindRoute, ref))
		} else {
			out = p.admit(plan, out, found, ref, true)
		}
	}
	for _, found := range core.Selected(p.routes, p.rollout.Namespace, kindRoute, p.spec.RouteSelector) {
		if !listed[found.Name] {
			out = p.admit(plan, out, found, routing.Ref{Name: found.Name, Field: p.spec.Path().Child("routeSelector")}, false)
		}
	}
	return out
}

func (p planner) admit(plan *core.Plan[*route], out []writtenRoute, r *route, ref routing.Ref, listed bool) []writtenRoute {
	owner := sourceIngress(r)
	if owner != nil && !listed && slices.Contains(p.spec.Ingresses, owner.Name) {
		return out // generated Routes have their Ingress's labels
	}
	rec, unclaimable := p.claim(r)
	declared := restored(r, rec)
	services := p.rolesFor(backendsOf(declared))
	if rec == nil {
		backendsOf(declared).unsplit(services).writeTo(declared)
	}
	pair := p.rollout.Spec.Strategy.Canary.PingPong
	swaps := pair != nil && (services.stable == pair.PingService || services.stable == pair.PongService)
	// A Route that a selector finds on the canary Service may be meant for previews.
	if listed && !swaps && owner == nil && unclaimable == nil && backendsOf(declared).stranded(services) {
		backendsOf(declared).resting(services).writeTo(declared)
		plan.Note(core.Advise, reasonStranded, r.Name, fmt.Sprintf(
			"Route %q led to the canary Service %q, where a release would get all its traffic at once, so it is put on the stable Service %q; correct its manifest, or take it off the list",
			r.Name, services.canary, services.stable))
	}
	related := backendsOf(declared).weight(services.stable) > 0 || swaps && backendsOf(declared).weight(services.canary) > 0
	unrelated := fmt.Sprintf("leads to Service %q and gives the stable Service %q no traffic, so it is left alone; ", r.Spec.To.Name, services.stable)

	var why string
	switch {
	case !related && !listed:
		// A selector often catches an application's other Routes, and none of the Rollout's traffic is on them.
		plan.Note(core.Advise, core.ReasonRefused, r.Name, fmt.Sprintf("Route %q %snarrow routeSelector", r.Name, unrelated))
		return out
	case unclaimable != nil:
		why = unclaimable.Error()
	case owner != nil:
		why = fmt.Sprintf("is generated from Ingress %q, and OpenShift would undo any weight on it; list that Ingress under ingresses instead", owner.Name)
	case !related:
		why = unrelated + "point it at the stable Service, or take it off the list"
	default:
		return append(out, writtenRoute{r, ref, declared, services})
	}
	plan.Findings = append(plan.Findings, core.Refused(kindRoute, ref, why))
	return out
}

// planWritten weights a Route in place, and reports whether it could.
func (p planner) planWritten(plan *core.Plan[*route], each writtenRoute, target core.Target) bool {
	label, desired := fmt.Sprintf("Route %q", each.route.Name), each.declared
	servedBy(plan, each.route)
	p.findHazards(plan, desired, label)
	p.checkAdmitted(plan, desired, label)
	l := p.loanFor(plan, desired, label, each.services, target)
	rec, err := l.apply(desired)
	if err != nil {
		plan.Findings = append(plan.Findings, core.Refused(kindRoute, each.ref, err.Error()))
		return false
	}
	if rec == nil {
		held, _ := recordOf(each.route)
		proposeHandBack(plan, each.route, desired, held)
		return true
	}
	p.checkSkew(plan, l, rec.Written)
	setRecord(desired, rec)
	propose(plan, each.route, desired, len(l.portions) > 0, "")
	return true
}
