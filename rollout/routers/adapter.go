package routers

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"github.com/argoproj/argo-rollouts/rollout/trafficrouting"
	"github.com/argoproj/argo-rollouts/utils/conditions"
	"github.com/argoproj/argo-rollouts/utils/defaults"
	"github.com/argoproj/argo-rollouts/utils/record"
	replicasetutil "github.com/argoproj/argo-rollouts/utils/replicaset"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/rollouts-edge/rollouts-edge/internal/decision"
	"github.com/rollouts-edge/rollouts-edge/internal/view"
)

// A pass that waits for a healthy step's writes saves the engine a write of the status. It waits
// only just after the traffic changed, and only a few at a time, so that slow writes occupy no worker.
const (
	patience      = 400 * time.Millisecond
	shortPatience = 20 * time.Millisecond
	maxWaiters    = 3
)

// Pass is the engine's state at the point where it builds its reconcilers. It must be the pass's private copies.
type Pass struct {
	Rollout *v1alpha1.Rollout
	// Either ReplicaSet may be nil, and they are one once the Rollout is promoted.
	NewRS, StableRS *appsv1.ReplicaSet
	// Experiment is the Rollout's current one, or nil.
	Experiment *v1alpha1.Experiment
	// Status is the status that the engine is building.
	Status   *v1alpha1.RolloutStatus
	Recorder record.EventRecorder
	// Others are the reconcilers of the Rollout's other routers and plugins.
	Others []trafficrouting.TrafficRoutingReconciler
}

// Steering is what the engine must go on with, for the rest of the pass.
type Steering struct {
	Reconcilers []trafficrouting.TrafficRoutingReconciler
	Recorder    record.EventRecorder
	NewRS       *appsv1.ReplicaSet
	Experiment  *v1alpha1.Experiment
}

// adapter is the one reconciler that the engine sees. It writes nothing itself: it answers from the
// decision, and gives the Rollout's other routers the decision's weight in place of the engine's.
type adapter struct {
	Pass
	ctx  context.Context // the engine's interface has no context
	set  *Set
	mem  *memory
	view view.Pass
	// truth is the Rollout and its ReplicaSets before any view.
	truth    decision.Snapshot
	decision decision.Decision

	restoreService, restorePods func()
}

// Begin starts a pass over a valid Rollout that names one of the routers.
func (s *Set) Begin(ctx context.Context, engine Pass) (Steering, error) {
	ro, experiment := engine.Rollout, view.Experiment(engine.Experiment)
	view.NameServices(experiment, s.services)
	a := &adapter{Pass: engine, ctx: ctx, set: s, mem: s.remember(nameOf(ro))}
	var known state
	news := false
	a.mem.update(ro.UID, func(next *state) {
		news = !reflect.DeepEqual(next.experiment, experiment)
		next.passed, next.experiment = &metav1.ObjectMeta{Generation: ro.Generation, ResourceVersion: ro.ResourceVersion}, experiment
		known = *next
	})
	a.truth = s.snapshot(ro.DeepCopy(), known)
	for _, rs := range []*appsv1.ReplicaSet{engine.NewRS, engine.StableRS} {
		// The engine's copy may be a view, but the cache lacks a ReplicaSet that it has just made.
		if rs != nil && a.truth.ReplicaSets[replicasetutil.GetPodTemplateHash(rs)] == nil {
			a.truth.ReplicaSets[replicasetutil.GetPodTemplateHash(rs)] = rs.DeepCopy()
		}
	}
	if a.decide(known); news || !a.decision.Desired.Equal(known.observed.Desired) {
		s.reconciles.Add(nameOf(ro))
	}

	a.view = view.Pass{Rollout: ro, NewRS: engine.NewRS.DeepCopy(), StableRS: engine.StableRS, Status: engine.Status}
	a.view.Stored()
	a.view.PingPongArgs()
	a.view.Progressed(known.waitedUntil)
	a.restoreService, a.restorePods = a.view.OpenGate(a.decision.Verdict.HoldSelector)
	// The engine shares these with the stored status, which would hide a change from its patch.
	a.Status.Canary.Weights = a.Status.Canary.Weights.DeepCopy()
	if experiment = experiment.DeepCopy(); a.decision.Verdict.ExperimentUnserved {
		experiment.Status.Phase = v1alpha1.AnalysisPhaseInconclusive
	}
	return Steering{Reconcilers: []trafficrouting.TrafficRoutingReconciler{a}, Recorder: quietRecorder{a.Recorder}, NewRS: a.view.NewRS, Experiment: experiment}, nil
}

// decide uses the time of the last reconciliation, so that the engine never acts on a timeout of which the user was not told.
func (a *adapter) decide(known state) {
	known.fill(&a.truth)
	a.decision = decision.Decide(a.truth, known.decidedAt)
}

// await decides again at each reconciliation, while an answer is about to come.
func (a *adapter) await() {
	limit := shortPatience
	select {
	case a.set.waiters <- struct{}{}:
		defer func() { <-a.set.waiters }()
		limit = patience
	default:
	}
	for start := time.Now(); ; {
		known, published := a.mem.read(a.Rollout.UID)
		a.decide(known)
		probe, since := a.decision.Probe, start
		switch cached := a.set.Cached(nameOf(a.Rollout)); {
		case a.decision.Desired.Action == decision.Leave || cached == nil || cached.ResourceVersion != a.Rollout.ResourceVersion:
			return
		case !a.decision.Desired.Equal(known.observed.Desired):
		case known.observed.Writing() && !known.observed.InStep:
			since = known.observed.Since
		case probe.Pods == "" || known.endpoints.Subject == probe.Subject && known.endpoints.Answered:
			return
		}
		select {
		case <-published:
		case <-time.After(min(time.Until(since.Add(limit)), time.Until(start.Add(limit)))):
			return
		case <-a.ctx.Done():
			return
		}
	}
}

// others calls each of the Rollout's other routers. Ours write whether or not these fail.
func (a *adapter) others(call func(trafficrouting.TrafficRoutingReconciler) error) error {
	for _, other := range a.Others {
		if err := call(other); err != nil {
			return err
		}
	}
	return nil
}

func (*adapter) Type() string { return "RolloutsEdge" }

// RemoveManagedRoutes comes between the engine's move of the canary Service and its gate. The other calls come after both.
func (a *adapter) RemoveManagedRoutes() error {
	a.restoreService()
	return a.others(trafficrouting.TrafficRoutingReconciler.RemoveManagedRoutes)
}

func (a *adapter) SetHeaderRoute(route *v1alpha1.SetHeaderRoute) error {
	a.restorePods()
	return a.others(func(other trafficrouting.TrafficRoutingReconciler) error { return other.SetHeaderRoute(route) })
}

func (a *adapter) SetMirrorRoute(route *v1alpha1.SetMirrorRoute) error {
	a.restorePods()
	return a.others(func(other trafficrouting.TrafficRoutingReconciler) error { return other.SetMirrorRoute(route) })
}

func (a *adapter) UpdateHash(_, stableHash string, _ ...v1alpha1.WeightDestination) error {
	a.restorePods()
	a.await()
	weights := a.decision.Verdict.Weights
	return a.others(func(other trafficrouting.TrafficRoutingReconciler) error {
		return other.UpdateHash(weights.Canary.PodTemplateHash, stableHash, weights.Additional...)
	})
}

func (a *adapter) SetWeight(int32, ...v1alpha1.WeightDestination) error {
	a.restorePods()
	desired := a.decision.Desired
	if desired.Action == decision.Leave {
		return nil
	}
	return a.others(func(other trafficrouting.TrafficRoutingReconciler) error {
		return other.SetWeight(desired.Weight, desired.Additional...)
	})
}

// errNotYet goes with every "not yet". Without an error, the engine would end the pass at the maximum weight, and analysis with it.
var errNotYet = errors.New("not every entry point has the weight yet")

// VerifyWeight is the engine's last call, and so where the verdict takes effect.
func (a *adapter) VerifyWeight(int32, ...v1alpha1.WeightDestination) (*bool, error) {
	desired, verdict, theirs := a.decision.Desired, a.decision.Verdict, true
	err := a.others(func(other trafficrouting.TrafficRoutingReconciler) error {
		verified, err := other.VerifyWeight(desired.Weight, desired.Additional...)
		theirs = theirs && ptr.Deref(verified, true)
		return err
	})
	if !theirs {
		a.set.config.Queue.AddAfter(nameOf(a.Rollout).String(), defaults.GetRolloutVerifyRetryInterval())
	}

	weights := verdict.Unverified
	if verdict.InStep && theirs {
		weights = verdict.Weights
	}
	a.announce(weights)
	a.Status.Canary.Weights = &weights
	a.view.StableWeight(verdict.Pods.StableWeight)
	if verdict.Pods.CanaryBelow != nil {
		a.view.CanaryBelow(*verdict.Pods.CanaryBelow)
	}
	if verdict.Pods.CanaryScale != nil {
		a.view.CanaryScale(verdict.Pods.CanaryScaleStep, verdict.Pods.CanaryScale)
	}
	if verdict.Pods.CanaryStays {
		a.view.CanaryStays()
	}
	if verdict.Waiting {
		a.view.Progressed(time.Now())
	}
	if verdict.Hold || !theirs && verdict.Promotes {
		a.view.Hold()
	}
	verified := verdict.Verified && theirs
	if !verified && err == nil {
		err = errNotYet
	}
	return &verified, err
}

// announce sends the engine's own event about the weights, if they are news.
func (a *adapter) announce(next v1alpha1.TrafficWeights) {
	var detail string
	switch previous := a.truth.Rollout.Status.Canary.Weights; {
	case previous == nil:
		detail = fmt.Sprintf("to %d", next.Canary.Weight)
	case previous.Canary.Weight != next.Canary.Weight:
		detail = fmt.Sprintf("from %d to %d", previous.Canary.Weight, next.Canary.Weight)
	case !slices.Equal(previous.Additional, next.Additional):
		detail = fmt.Sprintf("additional: %v", next.Additional)
	default:
		return
	}
	a.Recorder.Eventf(a.Rollout, record.EventOptions{EventReason: conditions.TrafficWeightUpdatedReason}, conditions.TrafficWeightUpdatedMessage, detail)
}
