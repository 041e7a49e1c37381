package routers

import (
	"context"
	"maps"
	"time"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollouts-edge/rollouts-edge/internal/decision"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// Proxies asks proxies what they have loaded. Only Sweep may wait for a call.
type Proxies interface {
	// Confirms reports whether there is any proxy to ask.
	Confirms() bool
	// Answer returns what is known of those that serve a Rollout.
	Answer(rollout types.NamespacedName, served core.ServedBy) decision.Confirmation
	// Ask has them asked for all that was written up to a time, and calls wake when the answer changes. Forget ends that.
	Ask(ctx context.Context, ro *v1alpha1.Rollout, served core.ServedBy, written time.Time, wake func())
	Forget(rollout types.NamespacedName)
	// Sweep removes what an earlier run has left.
	Sweep(ctx context.Context)
}

type noProxies struct{}

func (noProxies) Confirms() bool { return false }
func (noProxies) Answer(types.NamespacedName, core.ServedBy) (none decision.Confirmation) {
	return none
}
func (noProxies) Ask(context.Context, *v1alpha1.Rollout, core.ServedBy, time.Time, func()) {}
func (noProxies) Forget(types.NamespacedName)                                              {}
func (noProxies) Sweep(context.Context)                                                    {}

func servedBy(outcomes map[string]core.Outcome) core.ServedBy {
	served := core.ServedBy{}
	for _, outcome := range outcomes {
		maps.Copy(served, outcome.ServedBy)
	}
	return served
}

// ask puts a decision's question to the proxies.
func (s *Set) ask(ctx context.Context, ro *v1alpha1.Rollout, known state) {
	if name, question := nameOf(ro), known.decision.Question; question.Open {
		s.config.Proxies.Ask(ctx, ro, servedBy(known.observed.Outcomes), question.Written, func() { s.reconciles.Add(name) })
	} else {
		s.config.Proxies.Forget(name)
	}
}
