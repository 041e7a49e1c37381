package nginx

import (
	"fmt"
	"maps"
	"reflect"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	ingressutil "github.com/argoproj/argo-rollouts/utils/ingress"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/rollouts-edge/rollouts-edge/pkg/apis/routing"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// planner derives one Rollout's canaries from what it can look up. It writes nothing.
type planner struct {
	rollout     *v1alpha1.Rollout
	spec        *routing.Nginx
	canaryReady bool
	ingresses   core.Reader[*ingress]
	services    core.Services
	class       func(name string) ingressClass
	mayDelete   bool
}

// pair is a stable Ingress and the place of its canary.
type pair struct {
	stable *ingress
	name   string
	canary *ingress // nil until it is created
}

func (p planner) plan(weight int32) core.Plan[*ingress] {
	plan := core.Plan[*ingress]{Kind: core.KindIngress}
	stables := p.stables(&plan)
	if len(stables) > routing.MaxObjects {
		plan.Findings = append(plan.Findings, core.TooMany("Ingresses", len(stables), routing.NginxPath()))
		if weight == 0 {
			plan.Changes = planWithdrawal(ownCanaries(p.rollout, p.ingresses)).Changes
		}
		return plan
	}

	over := p.overrides(&plan, weight)
	own := ownCanaries(p.rollout, p.ingresses)
	pairs := p.pairs(stables, own, &plan)
	live := upstreams{}
	ours := map[string]bool{}
	for _, pair := range pairs {
		desired := buildCanary(p.rollout, p.spec, pair.stable, pair.canary, pair.name, weight, over)
		if !leaveToNewer(&plan, pair.canary, weight) {
			p.change(&plan, pair.canary, desired)
		}
		live.add(desired)
		ours[pair.name], ours[pair.stable.Name] = true, true
	}
	for _, leftover := range own {
		if !ours[leftover.Name] {
			ours[leftover.Name] = true
			p.retire(&plan, leftover, live, weight, over)
		}
	}
	plan.Objects = len(pairs)
	p.findHazards(&plan, pairs, live, ours)
	return plan
}

func (p planner) change(plan *core.Plan[*ingress], current, desired *ingress) {
	servedBy(plan, desired)
	// Under an abort no canary is as good as an idle one, and it may have been deleted for that.
	if current == nil && core.Aborted(p.rollout) || current != nil && same(current, desired) {
		return
	}
	next := update(current, desired)
	if !core.Aborted(p.rollout) {
		next.Intent = core.Intent(desired.Annotations, desired.Spec)
	}
	plan.Changes = append(plan.Changes, next)
}

func same(a, b *ingress) bool {
	return maps.Equal(a.Annotations, b.Annotations) && reflect.DeepEqual(a.OwnerReferences, b.OwnerReferences) && reflect.DeepEqual(a.Spec, b.Spec)
}

// stables returns the Ingresses that get a canary, and notes the named ones that cannot.
func (p planner) stables(plan *core.Plan[*ingress]) []*ingress {
	var stables []*ingress
	namespace, service := p.rollout.Namespace, p.rollout.Spec.Strategy.Canary.StableService
	listed := map[string]bool{}
	for _, ref := range p.spec.Ingresses() {
		listed[ref.Name] = true
		ing := p.ingresses.Get(namespace, ref.Name)
		if ing == nil {
			plan.Findings = append(plan.Findings, core.Missing(core.KindIngress, ref))
		} else if why := p.unfit(ing); why != "" {
			plan.Findings = append(plan.Findings, core.Refused(core.KindIngress, ref, why))
		} else {
			stables = append(stables, ing)
		}
	}
	for _, ing := range core.Selected(p.ingresses, namespace, core.KindIngress, p.spec.StableIngressSelector) {
		if !listed[ing.Name] && p.unfit(ing) == "" {
			stables = append(stables, ing)
		}
	}
	if len(listed)+len(stables) == 0 {
		plan.Note(core.Hold, core.ReasonMissing, "", fmt.Sprintf(
			"stableIngressSelector matches no Ingress with a path to Service %q; label one, or correct the selector", service))
	}
	return stables
}

// unfit says why an Ingress cannot have a canary, or returns "".
func (p planner) unfit(ing *ingress) string {
	service := p.rollout.Spec.Strategy.Canary.StableService
	fallback := ing.Spec.DefaultBackend
	switch {
	case isTrue(ing.Annotations[prefix(p.spec.Prefix()).key(keyCanary)]):
		return "is itself a canary; list the Ingress that it belongs to"
	case hasPathTo(ing, service):
		return ""
	case fallback != nil && fallback.Service != nil && fallback.Service.Name == service:
		return fmt.Sprintf("has Service %q only as its defaultBackend, and a canary for that could capture other applications' requests; add a rule with a path to the Service", service)
	}
	return fmt.Sprintf("has no path to the stable Service %q; add one, or take the Ingress off the list", service)
}

// pairs finds each canary's name: the one it has, else the stock name, else a hashed one.
func (p planner) pairs(stables, own []*ingress, plan *core.Plan[*ingress]) []pair {
	named := map[string]string{}
	for _, canary := range own {
		if follows := recordOf(canary).Ingress; canary.DeletionTimestamp == nil || named[follows] == "" {
			named[follows] = canary.Name
		}
	}
	taken := map[string]bool{}
	pairs := make([]pair, 0, len(stables))
next:
	for _, stable := range stables {
		candidates := []string{named[stable.Name]}
		if candidates[0] == "" {
			candidates = p.freshNames(stable.Name)
		}
		for _, name := range candidates {
			existing := p.ingresses.Get(stable.Namespace, name)
			if !taken[name] && (existing == nil || name == named[stable.Name] || claimable(p.rollout, existing, stable.Name)) {
				taken[name] = true
				pairs = append(pairs, pair{stable, name, existing})
				continue next
			}
		}
		plan.Note(core.Hold, core.ReasonRefused, stable.Name, fmt.Sprintf(
			"Ingress %q cannot get a canary, since other Ingresses have the names %q; remove one of them", stable.Name, candidates))
	}
	return pairs
}

func (p planner) freshNames(stable string) []string {
	stock, hashed := ingressutil.GetCanaryIngressName(p.rollout.Name, stable), hashedName(p.rollout.Name, stable)
	if len(validation.IsDNS1123Subdomain(stock)) > 0 {
		return []string{hashed} // the stock name was cut just after a dot
	}
	if existing := p.ingresses.Get(p.rollout.Namespace, hashed); existing != nil && claimable(p.rollout, existing, stable) {
		return []string{hashed}
	}
	return []string{stock, hashed}
}

// overrides returns what an abort, a header step or a weight of 0 lays over the user's annotations.
func (p planner) overrides(plan *core.Plan[*ingress], weight int32) overrides {
	keys, over := prefix(p.spec.Prefix()), overrides{}
	if p.sticky() {
		// A cookie that was won on one release's canary leads to the next one's, whatever its weight.
		if p.noteAffinity(plan); weight == 0 {
			over[keys.key(keyAffinity)] = ptr.To(affinityLegacy)
		}
	}
	if core.Aborted(p.rollout) {
		return abortOverrides(keys)
	}
	if !p.canaryReady {
		return over
	}
	rule, err := currentHeaderRule(p.rollout, p.spec)
	if err != nil {
		// Validation lets this through only when another router provides header routes.
		plan.Note(core.Advise, reasonRuleIgnored, "", "NGINX leaves this header route to the Rollout's other router: "+err.Error())
	}
	maps.Copy(over, rule.overrides(keys))
	return over
}
