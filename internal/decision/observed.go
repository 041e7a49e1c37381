package decision

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// Observed is what came of the last decision that the routers were given.
type Observed struct {
	Desired Desired
	// Outcomes are by router.
	Outcomes map[string]core.Outcome
	// InStep is whether every entry point is known to hold Desired. Since is when either last changed.
	InStep bool
	Since  time.Time
	// Written is since when the API server has held these weights and selectors. It is zero while a write is outstanding.
	Written time.Time
	// Highest is the highest weight that an entry point or a proxy may still have.
	Highest int32
	// Served is the last Experiment whose shares every entry point took.
	Served types.UID

	backends backends
	draining sets.Set[string]
	// shrunk is when one of sizes last fell, or zero once the settle time is over.
	sizes  map[string]int32
	shrunk time.Time
}

// Writing reports whether writes are on their way.
func (o Observed) Writing() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(o.Outcomes)), func(outcome core.Outcome) bool { return outcome.Writing })
}

// Observe returns the next Observed, once the routers have been given a decision. No write that they count as done may be later than now.
func (s Snapshot) Observe(desired Desired, outcomes map[string]core.Outcome, inStep bool, now time.Time) Observed {
	last := s.Observed
	next := Observed{Desired: desired, Outcomes: outcomes, Since: now, Written: last.Written, Highest: desired.Weight, Served: last.Served}
	next.backends = s.backends(desired, s.endpointsWait(s.probe(), now).pending)
	next.draining = s.draining(next.backends)
	var shrunk bool
	if next.sizes, shrunk = s.sizes(next.backends); shrunk {
		next.shrunk = now
	} else if now.Sub(last.shrunk) < s.Settle {
		next.shrunk = last.shrunk
	}
	switch {
	case slices.ContainsFunc(slices.Collect(maps.Values(outcomes)), outstanding):
		next.Written = time.Time{}
	case last.Written.IsZero() || !maps.Equal(last.backends, next.backends):
		next.Written = now
	}

	awaited := s.awaitsProxies(next)
	if next.Written.IsZero() || awaited {
		next.Highest = max(next.Highest, s.highest())
	} else if now.Sub(next.Written) >= s.Settle {
		next.draining = nil
	}
	if next.InStep = inStep && !awaited; desired.Equal(last.Desired) && next.InStep == last.InStep {
		next.Since = last.Since
	}
	if next.InStep && len(desired.Additional) > 0 && s.Experiment != nil {
		next.Served = s.Experiment.UID
	}
	return next
}

// outstanding reports whether an object may still have other traffic than was asked for.
func outstanding(outcome core.Outcome) bool {
	waits := func(finding core.Finding) bool { return finding.Effect == core.Wait }
	return len(outcome.Unwritten) > 0 || outcome.Unread || slices.ContainsFunc(outcome.Findings, waits)
}

// settlesIn returns when a settle time is next over, or zero.
func (s Snapshot) settlesIn(now time.Time) time.Duration {
	left := func(since time.Time) time.Duration { return max(0, since.Add(s.Settle).Sub(now)) }
	if s.Observed.draining.Len() == 0 {
		return left(s.Observed.shrunk)
	}
	return core.Sooner(left(s.Observed.Written), left(s.Observed.shrunk))
}
