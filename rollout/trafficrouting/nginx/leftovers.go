package nginx

import (
	"fmt"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollouts-edge/rollouts-edge/pkg/apis/routing"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// parkedHost can never be an existing host, where a canary path that matches nothing would stop every canary.
const parkedHost = "retired-canary.invalid"

// retire deletes a canary that is no longer wanted. Without permission for that, or while
// a finalizer holds it, it makes the canary harmless. The oldest canary on an upstream decides for all,
// so one that shares an upstream with a live canary keeps in step; any other goes to zero.
func (p planner) retire(plan *core.Plan[*ingress], leftover *ingress, live upstreams, weight int32, over overrides) {
	if leaveToNewer(plan, leftover, weight) || deletes(plan, leftover, p.mayDelete) {
		return
	}
	stable := p.ingresses.Get(leftover.Namespace, recordOf(leftover).Ingress)
	if stable == nil || p.unfit(stable) != "" {
		stable = p.parked(leftover)
	}
	if stable == nil {
		p.change(plan, leftover, withdrawn(leftover))
		return
	}
	desired := buildCanary(p.rollout, p.spec, stable, leftover, leftover.Name, weight, over)
	if len(live.sharedWith(desired)) == 0 {
		desired = buildCanary(p.rollout, p.spec, stable, leftover, leftover.Name, 0, abortOverrides(prefix(p.spec.Prefix())))
	}
	p.change(plan, leftover, desired)
}

// leaveToNewer reports whether a canary has a newer controller's record. Such a one is only ever closed, at weight 0.
func leaveToNewer(plan *core.Plan[*ingress], canary *ingress, weight int32) bool {
	err := checkRecord(canary)
	if err == nil {
		return false
	}
	servedBy(plan, canary)
	plan.Findings = append(plan.Findings, core.Refused(core.KindIngress, routing.Ref{Name: canary.Name}, err.Error()))
	if weight == 0 && reachable(canary) {
		closed := withdrawn(canary)
		closed.Annotations[core.RecordKey] = canary.Annotations[core.RecordKey]
		plan.Changes = append(plan.Changes, update(canary, closed))
	}
	return true
}

// parked stands in for the stable Ingress of a leftover that has none: the same
// class and upstreams, on a host that nobody uses. It is nil if the leftover is on other Services.
func (p planner) parked(leftover *ingress) *ingress {
	strategy := p.rollout.Spec.Strategy.Canary
	stable := &ingress{Spec: canarySpec(leftover, strategy.CanaryService, strategy.StableService)}
	if len(stable.Spec.Rules) == 0 {
		return nil
	}
	stable.Name, stable.Annotations, stable.Spec.TLS = recordOf(leftover).Ingress, leftover.Annotations, []networkingv1.IngressTLS(nil)
	for i := range stable.Spec.Rules {
		stable.Spec.Rules[i].Host = parkedHost
	}
	return stable
}

// deletes plans a leftover's deletion, and reports whether that is all there is to do.
func deletes(plan *core.Plan[*ingress], leftover *ingress, mayDelete bool) bool {
	servedBy(plan, leftover)
	switch {
	case leftover.DeletionTimestamp != nil:
	case mayDelete:
		plan.Changes = append(plan.Changes, change{Before: leftover})
		return true
	default:
		plan.RetryAfter = refusalRetry
		plan.Note(core.Advise, reasonLeftover, leftover.Name, fmt.Sprintf(
			"canary Ingress %q is no longer needed, but the controller may not delete it and keeps it harmless; delete it, or grant delete on ingresses", leftover.Name))
	}
	return false
}

// planWithdrawal takes all traffic off canaries.
func planWithdrawal(canaries []*ingress) core.Plan[*ingress] {
	var plan core.Plan[*ingress]
	for _, canary := range canaries {
		if leaveToNewer(&plan, canary, 0) {
			continue
		}
		servedBy(&plan, canary)
		if desired := withdrawn(canary); !same(canary, desired) {
			plan.Changes = append(plan.Changes, update(canary, desired))
		}
	}
	return plan
}

// planRelease deletes the Rollout's canaries, or else withdraws them. Those of a deleted Rollout are the
// garbage collector's to delete, or the user's to keep, so they only lose their traffic.
func planRelease(ro *v1alpha1.Rollout, ingresses core.Reader[*ingress], mayDelete bool) core.Plan[*ingress] {
	var plan core.Plan[*ingress]
	var kept []*ingress
	for _, canary := range canariesOf(types.NamespacedName{Namespace: ro.Namespace, Name: ro.Name}, ingresses) {
		own := metav1.IsControlledBy(canary, ro) && checkRecord(canary) == nil
		if own && !deletes(&plan, canary, mayDelete) || !own && reachable(canary) {
			kept = append(kept, canary)
		}
	}
	plan.Changes = append(plan.Changes, planWithdrawal(kept).Changes...)
	return plan
}
