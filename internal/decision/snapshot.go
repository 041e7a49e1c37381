package decision

import (
	"maps"
	"slices"
	"time"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"github.com/argoproj/argo-rollouts/rollout/trafficrouting"
	"github.com/argoproj/argo-rollouts/utils/defaults"
	replicasetutil "github.com/argoproj/argo-rollouts/utils/replicaset"
	rolloututil "github.com/argoproj/argo-rollouts/utils/rollout"
	"github.com/argoproj/argo-rollouts/utils/weightutil"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// Snapshot is one read of all that a decision depends on.
type Snapshot struct {
	Rollout *v1alpha1.Rollout
	// Valid is whether the engine and the routers accept the spec as it is now.
	Valid bool
	// ReplicaSets are the Rollout's, by pod hash. Services are those that it names.
	ReplicaSets map[string]*appsv1.ReplicaSet
	Services    map[string]Service
	// Experiment is the current one, or nil. After a restart it is not known until the engine's first pass.
	Experiment      *v1alpha1.Experiment
	ExperimentKnown bool

	// Observed and Endpoints are zero after a restart.
	Observed  Observed
	Endpoints Endpoints
}

// Service is the pod hash in a Service's selector, and the Service's resourceVersion. It is zero if there is no such hash.
type Service struct{ Hash, Version string }

// Observed is what came of the last decision that the routers were given.
type Observed struct {
	Desired Desired
	// Outcomes are by router.
	Outcomes map[string]core.Outcome
	// InStep is whether every entry point holds Desired, and Since is when either last changed.
	InStep bool
	Since  time.Time
	// Highest is the highest weight that an entry point may still have.
	Highest int32
	// Served is the last Experiment whose shares every entry point took.
	Served types.UID
}

// Writing reports whether writes are on their way.
func (o Observed) Writing() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(o.Outcomes)), func(outcome core.Outcome) bool { return outcome.Writing })
}

// Observe returns the next Observed, once the routers have been given a decision.
func (s Snapshot) Observe(desired Desired, outcomes map[string]core.Outcome, inStep bool, now time.Time) Observed {
	next := Observed{Desired: desired, Outcomes: outcomes, InStep: inStep, Since: now, Highest: desired.Weight, Served: s.Observed.Served}
	if desired.Equal(s.Observed.Desired) && inStep == s.Observed.InStep {
		next.Since = s.Observed.Since
	}
	for _, outcome := range outcomes {
		if len(outcome.Unwritten) > 0 || slices.ContainsFunc(outcome.Findings, func(finding core.Finding) bool { return finding.Effect == core.Wait }) {
			next.Highest = max(next.Highest, s.highest())
		}
	}
	if inStep && len(desired.Additional) > 0 && s.Experiment != nil {
		next.Served = s.Experiment.UID
	}
	return next
}

func (s Snapshot) observed() bool { return s.Observed.Desired.Action != Leave }

// current returns the weight that was last asked for. The status lags behind the writes.
func (s Snapshot) current() int32 {
	switch {
	case s.strategy().PingPong != nil && s.stored().Canary.PodTemplateHash == s.Rollout.Status.StableRS:
		return 0 // the promotion has swapped the two Services' roles
	case s.observed():
		return s.Observed.Desired.Weight
	}
	return s.stored().Canary.Weight
}

func (s Snapshot) highest() int32 {
	if s.observed() {
		return s.Observed.Highest
	}
	return s.stored().Canary.Weight
}

func (s Snapshot) strategy() *v1alpha1.CanaryStrategy { return s.Rollout.Spec.Strategy.Canary }
func (s Snapshot) dynamic() bool                      { return s.strategy().DynamicStableScale }
func (s Snapshot) maxWeight() int32                   { return weightutil.MaxTrafficWeight(s.Rollout) }
func (s Snapshot) replicas() int32                    { return defaults.GetReplicasOrDefault(s.Rollout.Spec.Replicas) }
func (s Snapshot) newRS() *appsv1.ReplicaSet          { return s.ReplicaSets[s.Rollout.Status.CurrentPodHash] }
func (s Snapshot) stableRS() *appsv1.ReplicaSet       { return s.ReplicaSets[s.Rollout.Status.StableRS] }

func (s Snapshot) stored() v1alpha1.TrafficWeights {
	return ptr.Deref(s.Rollout.Status.Canary.Weights, v1alpha1.TrafficWeights{})
}

// releasing reports whether a new revision is on its way, and not aborted.
func (s Snapshot) releasing() bool {
	return s.stableRS() != nil && !rolloututil.IsFullyPromoted(s.Rollout) && !s.Rollout.Status.Abort
}

// stepping reports whether the steps count.
func (s Snapshot) stepping() bool { return s.releasing() && !s.Rollout.Status.PromoteFull }

// step returns the current step and its index. Past the last one the step is nil, and without any steps so is the index.
func (s Snapshot) step() (*v1alpha1.CanaryStep, *int32) {
	return replicasetutil.GetCurrentCanaryStep(s.Rollout)
}

// CanaryServices returns the Services that lead to the new revision. A Rollout may have both a canary Service and a ping-pong pair.
func CanaryServices(ro *v1alpha1.Rollout) []string {
	_, plain := trafficrouting.GetStableAndCanaryServices(ro, false)
	_, ofPair := trafficrouting.GetStableAndCanaryServices(ro, true)
	return slices.Compact([]string{plain, ofPair})
}

// canaryHash returns the revision that the canary's weight goes to. That is an earlier one until the engine moves the selector.
func (s Snapshot) canaryHash() string {
	if hash := s.Services[CanaryServices(s.Rollout)[0]].Hash; hash != "" {
		return hash
	}
	return s.Rollout.Status.CurrentPodHash
}

func ready(rs *appsv1.ReplicaSet) int32 {
	if rs == nil {
		return 0
	}
	return rs.Status.AvailableReplicas
}

// CanServe reports whether traffic may be sent back to a ReplicaSet: it has a ready pod, or none is wanted.
func CanServe(ro *v1alpha1.Rollout, rs *appsv1.ReplicaSet) bool {
	return rs != nil && (ready(rs) > 0 || defaults.GetReplicasOrDefault(ro.Spec.Replicas) == 0)
}
