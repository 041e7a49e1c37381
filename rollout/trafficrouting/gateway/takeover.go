package gateway

import (
	"slices"
	"strconv"
	"strings"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"k8s.io/utils/ptr"

	"github.com/rollouts-edge/rollouts-edge/pkg/apis/routing"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// pluginTotal is what the plugin's weights add up to.
const pluginTotal = 100

// takeOver takes out of a declared route what the plugin has left on it, or we under a record that is lost.
// Neither says what the user had written, so stable gets all of the Rollout's weight.
func (p planner) takeOver(m member, rec record, damaged bool) {
	left := damaged
	for key, value := range p.spec.labels() {
		if _, ours := rec.Labels[key]; !ours && m.declared.Labels[key] == value {
			left = true
			delete(m.declared.Labels, key)
		}
	}
	status := p.rollout.Status
	releasing := status.StableRS != "" && status.StableRS != status.CurrentPodHash
	var experiments []string
	for _, each := range ptr.Deref(status.Canary.Weights, v1alpha1.TrafficWeights{}).Additional {
		experiments = append(experiments, each.ServiceName)
	}

	rules := slices.DeleteFunc(m.declared.Spec.Rules, func(each rule) bool { return p.isLeftHeaderRule(each, m.idle.Canary, left) })
	for i, each := range rules {
		for _, service := range experiments {
			each.Backends = foldAway(each.Backends, service, m.idle.Stable)
		}
		if left || releasing && weightOf(each.Backends, m.idle.Stable, m.idle.Canary) == pluginTotal {
			each.Backends = fold(each.Backends, m.idle.Canary, m.idle.Stable)
		}
		rules[i] = each
	}
	m.declared.Spec.Rules = rules
}

// isLeftHeaderRule knows the plugin's header rules by their names. An older API drops those, and
// then only a route that was clearly left in a release has its rules judged by the headers of the steps.
func (p planner) isLeftHeaderRule(r rule, canary string, left bool) bool {
	if len(r.Backends) != 1 || !r.Backends[0].leadsTo(canary) || len(r.Matches) == 0 || len(r.Matches[0].Headers) == 0 {
		return false
	}
	if r.Name != "" {
		return provesOurs(r) || slices.ContainsFunc(routing.Of(p.rollout).ManagedRoutes, func(managed v1alpha1.MangedRoutes) bool {
			number, numbered := strings.CutPrefix(r.Name, managed.Name+"-")
			_, err := strconv.ParseUint(number, 10, 8)
			return r.Name == managed.Name || numbered && err == nil
		})
	}
	return left && slices.ContainsFunc(core.HeaderRoutesAt(p.rollout, int(ptr.Deref(p.rollout.Status.CurrentStepIndex, 0))), func(open core.HeaderRoute) bool {
		return !slices.ContainsFunc(open.Match, func(each v1alpha1.HeaderRoutingMatch) bool {
			return !slices.ContainsFunc(r.Matches[0].Headers, header{Name: each.HeaderName}.sameName)
		})
	})
}
