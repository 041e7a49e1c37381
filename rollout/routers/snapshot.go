package routers

import (
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"github.com/argoproj/argo-rollouts/utils/conditions"
	replicasetutil "github.com/argoproj/argo-rollouts/utils/replicaset"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollouts-edge/rollouts-edge/internal/decision"
	"github.com/rollouts-edge/rollouts-edge/internal/report"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// memory is what we know of a Rollout between reconciliations. All of it can be lost without harm.
type memory struct {
	// These belong to reconcile. histories are by router, and deleted is whether the API server has said so.
	histories map[string]*core.History
	events    report.Events
	deleted   bool
	// statusWrites orders the engine's patches of the status and ours.
	statusWrites sync.Mutex

	// mu is never held across a call.
	mu sync.Mutex
	state
	// published is closed, and replaced, when reconcile has changed the state.
	published chan struct{}
}

// state ends with one Rollout, and must not pass to another of its name.
type state struct {
	uid types.UID
	// These come from the engine's last pass, and answer from the last probe.
	passed     *metav1.ObjectMeta
	experiment *v1alpha1.Experiment
	answer     decision.Endpoints
	// recorded is the last record that we wrote on an Experiment, after that Experiment's UID.
	recorded string

	reconciled
}

// reconciled is what came of the last reconciliation.
type reconciled struct {
	observed     decision.Observed
	endpoints    decision.Endpoints
	confirmation decision.Confirmation
	decision     decision.Decision
	decidedAt    time.Time
	// waitedUntil is when the release last waited for us alone.
	waitedUntil time.Time
	progress    decision.Progress
	status      report.Status
}

// remember returns a Rollout's memory.
func (s *Set) remember(name types.NamespacedName) *memory {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rollouts[name] == nil {
		s.rollouts[name] = &memory{histories: map[string]*core.History{}, events: report.Events{Recorder: s.config.Recorder}, published: make(chan struct{})}
	}
	return s.rollouts[name]
}

// recall returns a Rollout's memory, or nil.
func (s *Set) recall(name types.NamespacedName) *memory {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rollouts[name]
}

// read returns the state, and a channel that is closed at the next reconciliation.
func (m *memory) read(uid types.UID) (state, <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.uid != uid {
		return state{uid: uid}, m.published
	}
	return m.state, m.published
}

func (m *memory) update(uid types.UID, change func(*state)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.uid != uid {
		m.state = state{uid: uid}
	}
	change(&m.state)
}

// snapshot reads the caches.
func (s *Set) snapshot(ro *v1alpha1.Rollout, known state) decision.Snapshot {
	out := decision.Snapshot{
		Rollout: ro, Valid: s.valid(ro, known.passed), ReplicaSets: map[string]*appsv1.ReplicaSet{}, Services: map[string]decision.Service{},
		Experiment: known.experiment, ExperimentKnown: known.passed != nil, Settle: s.config.Settle, Confirms: s.config.Proxies.Confirms(),
	}
	known.fill(&out)
	all, _ := s.config.ReplicaSets.Lister().ReplicaSets(ro.Namespace).List(labels.Everything()) // a lister never fails
	for _, rs := range all {
		if owner := metav1.GetControllerOfNoCopy(rs); owner != nil && owner.UID == ro.UID {
			out.ReplicaSets[replicasetutil.GetPodTemplateHash(rs)] = rs
		} else if owner != nil && owner.Kind == kindExperiment && rs.Status.Replicas > 0 {
			if parent := s.rolloutOf(rs); parent != nil && parent.UID == ro.UID {
				out.ExperimentSets = append(out.ExperimentSets, rs)
			}
		}
	}
	for _, name := range append(decision.CanaryServices(ro), decision.StableServices(ro)...) {
		out.Services[name] = s.selectors.of(ro.Namespace, name)
	}
	return out
}

// fill gives a snapshot what the last reconciliation had learnt.
func (r reconciled) fill(snapshot *decision.Snapshot) {
	snapshot.Observed, snapshot.Endpoints = r.observed, r.endpoints
	snapshot.Question, snapshot.Confirmation = r.decision.Question, r.confirmation
}

// valid reports whether the engine has accepted this very spec, and the status is about it.
func (s *Set) valid(ro *v1alpha1.Rollout, passed *metav1.ObjectMeta) bool {
	if passed != nil && passed.ResourceVersion == ro.ResourceVersion {
		return ro.Status.CurrentPodHash != ""
	}
	seen := passed != nil && passed.Generation == ro.Generation
	// The stock controller may have been the one to accept it.
	seen = seen || ro.Status.ObservedGeneration == strconv.FormatInt(ro.Generation, 10) && len(s.ValidateSpec(ro)) == 0
	return seen && conditions.GetRolloutCondition(ro.Status, v1alpha1.InvalidSpec) == nil && ro.Status.CurrentStepHash == conditions.ComputeStepHash(ro)
}

// decide decides afresh, on what the last reconciliation observed.
func (s *Set) decide(ro *v1alpha1.Rollout) (decision.Snapshot, decision.Decision) {
	known, _ := s.remember(nameOf(ro)).read(ro.UID)
	snapshot := s.snapshot(ro, known)
	return snapshot, decision.Decide(snapshot, known.decidedAt)
}

func (s *Set) verdict(ro *v1alpha1.Rollout) decision.Verdict {
	_, d := s.decide(ro)
	return d.Verdict
}

// HoldsSelector reports whether the engine must not point the Rollout's canary Service at the new revision.
// During an abort it would move that Service back and forth.
func (s *Set) HoldsSelector(ro *v1alpha1.Rollout) bool {
	return s.Serves(ro) && (core.Aborted(ro) || s.verdict(ro).HoldSelector)
}

// NeedsWholePass reports whether the engine must come to Begin even though the Rollout's replicas have changed. Left to
// itself it would only scale, without regard to the pods that must stay; and while it is paused, it would do nothing else for good.
func (s *Set) NeedsWholePass(ro *v1alpha1.Rollout) bool {
	halted := ro.Spec.Paused || slices.ContainsFunc(ro.Status.PauseConditions, func(pause v1alpha1.PauseCondition) bool {
		return pause.Reason == v1alpha1.PauseReasonInconclusiveAnalysis
	})
	if !s.Serves(ro) {
		return false
	}
	verdict := s.verdict(ro)
	return halted || verdict.Waiting || verdict.Pods != decision.Pods{}
}
