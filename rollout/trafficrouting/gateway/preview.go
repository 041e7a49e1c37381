package gateway

import (
	"fmt"
	"math"
	"slices"
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

func (p planner) preview(target core.Target) core.Preview {
	plan := p.plan(target)
	if p.unavailable != nil {
		return plan.Preview(nil)
	}
	if p.offline {
		for _, finding := range p.rehearse() {
			if !slices.ContainsFunc(plan.Findings, func(known core.Finding) bool { return known.Message == finding.Message }) {
				plan.Findings = append(plan.Findings, finding)
			}
		}
	}
	var entries []core.Entry
	for _, each := range p.members(new(core.Plan[*route]), false) {
		entries = append(entries, p.describe(each, target))
	}
	return plan.Preview(entries)
}

// rehearse returns what a release would meet: with a weight, and at each step that opens a header route.
func (p planner) rehearse() []core.Finding {
	findings := p.plan(core.Target{Weight: 1}).Findings
	for i, step := range p.rollout.Spec.Strategy.Canary.Steps {
		if step.SetHeaderRoute != nil {
			p.open = core.HeaderRoutesAt(p.rollout, i)
			findings = append(findings, p.plan(core.Target{}).Findings...)
		}
	}
	return findings
}

// describe reads a route's state off its rules. The share is that of the rule which is farthest from the target.
func (p planner) describe(m member, target core.Target) core.Entry {
	entry := core.Entry{Kind: p.kind.name, Name: m.Name, Hosts: append([]string{}, m.live.Spec.Hostnames...)}
	held, asked := m.loans[p.rollout.Name], 100*float64(target.Weight)/float64(m.idle.Total)
	held.Canary = m.idle.Canary
	for _, each := range editable(m.live).Spec.Rules {
		total := weightOf(each.Backends, append(held.others(), m.idle.Stable)...)
		if total == 0 || !has(each.Backends, m.idle.Stable) {
			continue
		}
		percent := 100 * float64(weightOf(each.Backends, m.idle.Canary)) / float64(total)
		if entry.Percent == nil || math.Abs(percent-asked) > math.Abs(*entry.Percent-asked) {
			entry.Percent = &percent
		}
	}
	var routes []string
	for _, conditions := range held.Headers {
		var texts []string
		for _, each := range conditions {
			operator := "~"
			if each.Type == gatewayv1.HeaderMatchExact {
				operator = "="
			}
			texts = append(texts, fmt.Sprintf("%s %s %q", each.Name, operator, each.Value))
		}
		routes = append(routes, strings.Join(texts, " and "))
	}
	entry.Header = strings.Join(routes, ", or ")
	return entry
}
