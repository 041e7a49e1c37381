package routers

import (
	"context"
	"maps"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"

	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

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
