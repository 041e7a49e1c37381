package gateway

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"github.com/argoproj/argo-rollouts/rollout/trafficrouting"
	"github.com/argoproj/argo-rollouts/utils/weightutil"

	"github.com/rollouts-edge/rollouts-edge/internal/watched"
	"github.com/rollouts-edge/rollouts-edge/pkg/apis/routing"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// planner derives one Rollout's routes of one kind from what it can look up. It writes nothing.
type planner struct {
	kind     *kind
	rollout  *v1alpha1.Rollout
	spec     spec
	instance string
	now      time.Time
	// routes is nil, or has only those that Rollouts hold, while unavailable says why.
	routes      *core.Cache[*route]
	unavailable error
	services    core.Services
	// pods has the ready pods behind each Service, where that is known.
	pods map[string]int32
	open []core.HeaderRoute
	// offline is for files, which have no status and may leave Services out.
	offline bool
}

// member is a route that the block names or selects.
type member struct {
	ref
	live *route
	// declared is the route as its user wants it, and idle the Rollout's loan with all traffic on stable.
	declared *route
	idle     loan
	loans    map[string]loan
}

func (p planner) note(plan *core.Plan[*route], effect core.Effect, reason string, r *route, text string) {
	plan.Note(effect, reason, r.Name, fmt.Sprintf("%s %q %s", p.kind.name, r.Name, text))
}

func (p planner) plan(target core.Target) core.Plan[*route] {
	atRest := target.Weight == 0 && len(target.Additional) == 0
	if p.unavailable != nil {
		return p.unread(atRest && len(p.open) == 0)
	}
	plan, selection := core.Plan[*route]{Kind: p.kind.name}, p.kind.in(p.spec)
	members := p.members(&plan, atRest)
	if plan.Objects = len(members); plan.Objects > routing.MaxObjects {
		plan.Findings = append(plan.Findings, core.TooMany(p.kind.name+"s", plan.Objects, blockPath()))
		if atRest {
			p.settleHeld(&plan, nil, false)
		}
		return plan
	}
	if plan.Objects == 0 && plan.OutOfStep() == 0 {
		effect := core.Hold
		if len(p.spec.refs()) > 0 {
			effect = core.Advise // routes of the other kind carry the step
		}
		plan.Note(effect, core.ReasonMissing, "", fmt.Sprintf("%sSelector matches no %s to the stable Service; label one, or correct the selector", selection.key, p.kind.name))
	}
	target.Additional = core.ServedExperiments(&plan, target.Additional)
	inUse := map[string]bool{}
	for _, each := range members {
		inUse[each.Name] = true
		p.steer(&plan, each, p.loanFor(&plan, each, target))
		if !each.idle.PingPong && !each.idle.restsAs(each.declared) {
			p.note(&plan, core.Advise, reasonDeclared, each.live, fmt.Sprintf(
				"declares a weight for the canary Service %q, which a release would get at once, so it is kept at 0; in the manifest, give that backend weight: 0 or remove it", each.idle.Canary))
		}
	}
	p.settleHeld(&plan, inUse, true)
	return plan
}

// unread says why the routes cannot be read. Not knowing them is never taken for their absence.
// While they are loading, those that are borrowed may be at hand, which is enough to take their traffic back.
func (p planner) unread(atRest bool) core.Plan[*route] {
	plan := core.Plan[*route]{Kind: p.kind.name, Unread: !errors.Is(p.unavailable, watched.ErrAbsent)}
	if p.routes != nil && atRest {
		p.settleHeld(&plan, nil, false)
		plan.Changes = slices.DeleteFunc(plan.Changes, func(next core.Change[*route]) bool { return next.Cleanup })
	}
	plan.Findings = []core.Finding{watched.Finding(p.unavailable, p.kind.name, reasonNoAPI, blockPath())}
	return plan
}

// members returns the routes that take part, and notes those that cannot.
func (p planner) members(plan *core.Plan[*route], atRest bool) (members []member) {
	selection, listed := p.kind.in(p.spec), map[string]bool{}
	admit := func(r *route, at ref) {
		m, err := p.memberOf(r, at)
		switch {
		case err != nil:
			if plan.Findings = append(plan.Findings, core.Refused(p.kind.name, at.Ref, err.Error())); atRest {
				p.salvage(plan, r)
			}
		case slices.ContainsFunc(m.declared.Spec.Rules, m.idle.steers):
			members = append(members, m)
		case listed[r.Name]:
			plan.Findings = append(plan.Findings, core.Refused(p.kind.name, at.Ref, fmt.Sprintf(
				"has no rule that gives traffic to the stable Service %q, so it is left alone; point a rule at that Service, or take the route off the list", m.idle.Stable)))
		default:
			// A selector often catches an application's other routes, such as its redirect to HTTPS.
			p.note(plan, core.Advise, core.ReasonRefused, r, fmt.Sprintf(
				"has no rule that gives traffic to the stable Service %q, so it is left alone; narrow %sSelector", m.idle.Stable, selection.key))
		}
	}
	for _, each := range selection.refs() {
		listed[each.Name] = true
		if found := p.routes.Get(p.rollout.Namespace, each.Name); found != nil {
			admit(found, each)
		} else {
			plan.Findings = append(plan.Findings, core.Missing(p.kind.name, each.Ref))
		}
	}
	for _, found := range core.Selected(p.routes, p.rollout.Namespace, p.kind.name, selection.selector) {
		if !listed[found.Name] {
			admit(found, ref{Ref: routing.Ref{Name: found.Name, Field: selection.selectorPath()}})
		}
	}
	return members
}

func (p planner) memberOf(r *route, at ref) (member, error) {
	rec, err := recordOf(r)
	if err != nil && !errors.Is(err, errDamaged) {
		return member{}, err
	}
	m := member{ref: at, live: r, declared: restored(r, rec), loans: rec.Loans}
	m.idle = p.idleOn(m.declared)
	if _, held := rec.Loans[p.rollout.Name]; !held {
		_, borrowed := r.Labels[core.BorrowedLabel]
		p.takeOver(m, rec, err != nil || borrowed && len(rec.Loans) == 0)
	}
	return m, nil
}

// idleOn names the Services between which a route's traffic moves. A Rollout
// may have both a ping-pong pair and a stable one; the route says which it is on.
func (p planner) idleOn(r *route) loan {
	pair := p.rollout.Spec.Strategy.Canary.PingPong
	l := loan{Instance: p.instance, Total: weightutil.MaxTrafficWeight(p.rollout), PingPong: pair != nil && slices.ContainsFunc(r.Spec.Rules, func(each rule) bool {
		return has(each.Backends, pair.PingService) || has(each.Backends, pair.PongService)
	})}
	l.Stable, l.Canary = trafficrouting.GetStableAndCanaryServices(p.rollout, l.PingPong)
	return l
}

// steer adds what it takes to put a loan in force on a route. With one that asks for no change, that hands the route back.
func (p planner) steer(plan *core.Plan[*route], m member, l loan) {
	servedBy(plan, m.live)
	if !p.offline {
		p.checkStatus(plan, m.live)
	}
	loans := map[string]loan{}
	maps.Copy(loans, m.loans)
	if loans[p.rollout.Name] = l; !l.movesTraffic() && l.restsAs(m.declared) {
		delete(loans, p.rollout.Name)
	}
	if len(loans) > maxLoans {
		p.note(plan, core.Hold, reasonLimit, m.live, fmt.Sprintf("is in use by %d Rollouts, which is the limit; give this one a route of its own", maxLoans))
		return
	}
	desired, shortfalls := lend(m.declared, loans)
	for _, each := range shortfalls[p.rollout.Name] {
		p.note(plan, each.effect, each.reason, m.live, each.message)
	}

	next := core.Change[*route]{Before: m.live, After: desired, SteersAlike: sameRules(m.live.Spec.Rules, desired.Spec.Rules)}
	if next.SteersAlike {
		desired.Spec = m.live.Spec
	}
	// A write that sets a value brings our entry in managedFields back, so the record stays for a last one that sets none.
	if len(loans) == 0 && next.SteersAlike && core.OnlyRemoves(m.live.Labels, desired.Labels) {
		next.Cleanup, desired.ManagedFields = true, nil
	} else if len(loans) == 0 {
		setRecord(desired, record{Loans: map[string]loan{p.rollout.Name: {Instance: p.instance}}})
	}
	if next.SteersAlike && maps.Equal(m.live.Labels, desired.Labels) && maps.Equal(m.live.Annotations, desired.Annotations) && core.Managed(m.live) == core.Managed(desired) {
		return
	}
	if l.movesTraffic() {
		next.Intent = core.Intent(desired.Annotations, desired.Spec)
	}
	plan.Changes = append(plan.Changes, next)
}
