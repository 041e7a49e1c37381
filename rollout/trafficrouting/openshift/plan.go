package openshift

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"github.com/argoproj/argo-rollouts/rollout/trafficrouting"
	"github.com/argoproj/argo-rollouts/utils/weightutil"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rollouts-edge/rollouts-edge/internal/watched"
	"github.com/rollouts-edge/rollouts-edge/pkg/apis/routing"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

const ignoredShown = 5

// planner derives one Rollout's Routes from what it can look up. It writes nothing.
type planner struct {
	rollout  *v1alpha1.Rollout
	spec     *routing.OpenShift // nil when the Rollout has no valid block
	instance string
	now      time.Time
	// routes is nil, or has only those that Rollouts hold, until they are loaded. ingresses is nil with the legacy Ingress API.
	routes    *core.Cache[*route]
	ingresses *core.Cache[*networkingv1.Ingress]
	services  core.Services
	// pods has the ready pods behind each of the Rollout's Services, where that is known.
	pods    map[string]int32
	waiting *waitingRoutes
}

// planUnless plans, or reports why the Routes cannot be read. Not knowing them is never taken for their absence.
func (p planner) planUnless(unavailable error, target core.Target) core.Plan[*route] {
	if unavailable == nil {
		return p.plan(target)
	}
	var path *field.Path
	if p.spec != nil {
		path = p.spec.Path()
	}
	plan := core.Plan[*route]{Unread: !errors.Is(unavailable, watched.ErrAbsent)}
	// While the Routes are loading, those that are borrowed may be at hand. That is enough to take their traffic back.
	if p.routes != nil && target.Weight == 0 && len(target.Additional) == 0 {
		p.handBackAllBut(&plan, nil, false)
		plan.Changes = slices.DeleteFunc(plan.Changes, func(next change) bool { return next.Cleanup })
	}
	plan.Findings = []core.Finding{watched.Finding(unavailable, kindRoute, reasonNoAPI, path)}
	return plan
}

func (p planner) plan(target core.Target) core.Plan[*route] {
	plan := core.Plan[*route]{Kind: kindRoute}
	if ignored := p.spec.Ignored(); len(ignored) > 0 {
		plan.Note(core.Advise, reasonIgnored, "", fmt.Sprintf(
			"%s has %s, to no effect: its Routes are those that it names in the Rollout's namespace; correct the block", p.spec.Path(), core.Some(ignored, ignoredShown, " and ")))
	}
	written, slots := p.writtenRoutes(&plan), p.generatedSlots(&plan)
	plan.Objects = len(written) + len(slots)
	if plan.Objects > routing.MaxObjects {
		plan.Findings = append(plan.Findings, core.TooMany("Routes", plan.Objects, p.spec.Path()))
		if target.Weight == 0 {
			p.withdraw(&plan)
		}
		return plan
	}
	if plan.Objects == 0 && plan.OutOfStep() == 0 {
		plan.Note(core.Hold, core.ReasonMissing, "", "routeSelector matches no Route to the stable Service; label one, or correct the selector")
	}

	target.Additional = core.ServedExperiments(&plan, target.Additional)
	inUse := map[string]bool{}
	for _, each := range written {
		inUse[each.route.Name] = p.planWritten(&plan, each, target)
	}
	for _, each := range slots {
		if p.planGenerated(&plan, each, target) {
			inUse[each.original.Name] = true
		}
	}
	p.handBackAllBut(&plan, inUse, true)
	if target.Weight == 0 && len(target.Additional) == 0 {
		p.salvage(&plan)
	}
	return plan
}

// withdraw takes all traffic back without a valid spec.
func (p planner) withdraw(plan *core.Plan[*route]) {
	p.handBackAllBut(plan, nil, false)
	p.salvage(plan)
	p.unsplitUnrecorded(plan)
}

// rolesFor returns the Services between which a Route's traffic moves. A Rollout
// may have both a ping-pong pair and a stable one; the Route says which it is on.
func (p planner) rolesFor(declared backends) roles {
	pair := p.rollout.Spec.Strategy.Canary.PingPong
	onPair := pair != nil && (declared.index(pair.PingService) >= 0 || declared.index(pair.PongService) >= 0)
	stable, canary := trafficrouting.GetStableAndCanaryServices(p.rollout, onPair)
	return roles{stable, canary}
}

// loanFor returns what the target asks of a restored Route. A Service that the Route cannot reach gets no share.
func (p planner) loanFor(plan *core.Plan[*route], r *route, label string, services roles, target core.Target) loan {
	l := loan{
		rollout: p.rollout.Name, instance: p.instance, services: services,
		maxWeight: weightutil.MaxTrafficWeight(p.rollout), unsticky: p.spec.DisableStickySessions,
	}
	if p.serves(plan, r, label, services.stable, services.canary) && target.Weight > 0 {
		l.portions = append(l.portions, portion{services.canary, target.Weight})
	}
	for _, destination := range target.Additional {
		if p.serves(plan, r, label, services.stable, destination.ServiceName) {
			l.portions = append(l.portions, portion{destination.ServiceName, destination.Weight})
		}
	}
	return l
}

// propose adds the write from current to desired, if they differ. Only a write that splits traffic may be put off.
func propose(plan *core.Plan[*route], current, desired *route, splits bool, source string) {
	if same(current, desired) {
		return
	}
	next := change{Before: current, After: desired, Source: source, SteersAlike: steersAlike(current, desired)}
	if splits {
		next.Intent = core.Intent(desired.Annotations, desired.Spec)
	}
	plan.Changes = append(plan.Changes, next)
}

// handBackAllBut returns every Route that the Rollout holds, except those in use. Unless it is
// for good, a ping-pong Route keeps its record, so that it ends as declared after the next release.
func (p planner) handBackAllBut(plan *core.Plan[*route], inUse map[string]bool, forGood bool) {
	var generated generatedIndex
	for _, held := range p.routes.Find(core.Holder(p.rollout.Namespace, p.rollout.Name)) {
		if inUse[held.Name] {
			continue
		}
		servedBy(plan, held)
		rec, _ := recordOf(held)
		switch {
		case rec == nil:
		case sourceIngress(held) != nil:
			p.planReturn(plan, generated.slotOf(p, held), rec)
		default:
			desired := restored(held, rec)
			idle := loan{rollout: rec.Rollout, instance: rec.Instance, services: p.rolesAtRest(rec)}
			if kept, _ := idle.apply(desired); kept == nil || forGood {
				proposeHandBack(plan, held, desired, rec)
			} else {
				setRecord(desired, kept)
				propose(plan, held, desired, false, "")
			}
		}
	}
}

// rolesAtRest trusts the record, unless a ping-pong promotion has swapped the roles since.
func (p planner) rolesAtRest(rec *record) roles {
	if trafficrouting.IsPingPongEnabled(p.rollout) {
		if stable, canary := trafficrouting.GetStableAndCanaryServices(p.rollout, true); stable == rec.Canary && canary == rec.Stable {
			return roles{stable, canary}
		}
	}
	return roles{rec.Stable, rec.Canary}
}

// claim returns a Route's record if it is the Rollout's own, or why the Rollout may not have the Route.
func (p planner) claim(r *route) (*record, error) {
	rec, err := recordOf(r)
	// One that stays detached may outlast its Rollout, and is any Rollout's to use.
	if rec != nil && rec.Rollout != p.rollout.Name && rec.Returning == nil {
		return nil, fmt.Errorf("is held by Rollout %q; wait for that release to end, or give each Rollout its own Route", rec.Rollout)
	}
	return rec, err
}
