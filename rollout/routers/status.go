package routers

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"github.com/argoproj/argo-rollouts/utils/conditions"
	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/rollouts-edge/rollouts-edge/internal/decision"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

const (
	conditionType v1alpha1.RolloutConditionType = "TrafficRouted"
	// maxStorers bounds our writes to statuses, of which every Rollout needs one after an upgrade.
	maxStorers = 8
)

// reported is the parts of a status that a report is in. In a merge patch, either may be absent.
type reported struct {
	Conditions *[]v1alpha1.RolloutCondition `json:"conditions,omitempty"`
	Message    *string                      `json:"message,omitempty"`
}

// unverify is a merge patch for a Rollout whose traffic is out of step while the engine makes no pass to say so.
const unverify = `{"status":{"canary":{"weights":{"verified":false}}}}`

// with returns the parts with the state's report in them.
func (r reported) with(known state) (out reported) {
	if r.Conditions != nil {
		all := slices.Clone(*r.Conditions)
		ours := func(condition v1alpha1.RolloutCondition) bool { return condition.Type == conditionType }
		switch at := slices.IndexFunc(all, ours); {
		case known.condition == nil:
			all = slices.DeleteFunc(all, ours)
		case at < 0:
			all = append(all, *known.condition)
		default:
			all[at] = *known.condition
		}
		out.Conditions = &all
	}
	if r.Message != nil {
		engine, _ := decision.SplitMessage(*r.Message)
		out.Message = ptr.To(decision.JoinMessage(engine, known.held))
	}
	return out
}

// place is where a release stands.
type place struct {
	revision, steps string
	step            int32
	aborted, full   bool
}

// note takes over what the decision has to say of the status.
func (r *reconciled) note(ro *v1alpha1.Rollout, now time.Time) {
	status, report := ro.Status, r.decision.Report
	if r.decidedAt.IsZero() {
		r.condition = conditions.GetRolloutCondition(status, conditionType)
		_, r.held = decision.SplitMessage(status.Message)
	}
	r.condition = nextCondition(r.condition, report, metav1.NewTime(now).Rfc3339Copy())
	at := place{status.CurrentPodHash, status.CurrentStepHash, ptr.Deref(status.CurrentStepIndex, 0), status.Abort, status.PromoteFull}
	// A reason outlasts the moments in which the report has no answer, as long as the same step may be held.
	answered := report.Status != "" || report.Held != ""
	free := r.decision.Desired.Action != decision.Leave && !r.decision.Verdict.Hold
	if moved := at != r.place && !r.decidedAt.IsZero(); answered || free || moved {
		r.held = report.Held
	}
	r.place = at
}

// nextCondition returns the condition for a report, or nil if there is none yet.
func nextCondition(last *v1alpha1.RolloutCondition, report decision.Report, now metav1.Time) *v1alpha1.RolloutCondition {
	if report.Status == "" || last != nil && last.Status == report.Status && last.Reason == report.Reason && last.Message == report.Message {
		return last
	}
	next := v1alpha1.RolloutCondition{Type: conditionType, Status: report.Status, Reason: report.Reason, Message: report.Message, LastUpdateTime: now, LastTransitionTime: now}
	if last != nil && last.Status == next.Status {
		next.LastTransitionTime = last.LastTransitionTime
	}
	return &next
}

// PatchStatus sends one of the engine's merge patches to a Rollout's status, with our report
// in it. The engine works from a cache, and would otherwise put back what we have since changed.
func (s *Set) PatchStatus(name types.NamespacedName, patch []byte, send func([]byte) (*v1alpha1.Rollout, error)) (*v1alpha1.Rollout, error) {
	ro, mem := s.Cached(name), s.recall(name)
	if ro == nil || mem == nil || !s.Serves(ro) {
		return send(patch)
	}
	mem.statusWrites.Lock()
	defer mem.statusWrites.Unlock()
	var theirs struct{ Status reported }
	if known, _ := mem.read(ro.UID); !known.decidedAt.IsZero() && json.Unmarshal(patch, &theirs) == nil && theirs.Status != (reported{}) {
		ours, err := json.Marshal(map[string]reported{"status": theirs.Status.with(known)})
		if err == nil {
			patch, err = jsonpatch.MergeMergePatches(patch, ours)
		}
		if err != nil {
			return nil, fmt.Errorf("adding the %s condition: %w", conditionType, err)
		}
	}
	return send(patch)
}

// store writes the report to the Rollout's status if that lacks it, and notes on an Experiment that it was served.
func (s *Set) store(ctx context.Context, name types.NamespacedName) (bool, error) {
	ro, mem := s.Cached(name), s.recall(name)
	if ro == nil || mem == nil {
		return true, nil
	}
	if err := s.markServed(ctx, ro, mem); err != nil {
		return false, err
	}
	s.storers <- struct{}{}
	defer func() { <-s.storers }()
	mem.statusWrites.Lock()
	defer mem.statusWrites.Unlock()
	known, _ := mem.read(ro.UID)
	patch, err := statusPatch(ro, known)
	if patch == nil {
		return true, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err = s.config.RolloutClient.Rollouts(name.Namespace).Patch(ctx, name.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: core.FieldManager}, "status")
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return false, nil
	}
	return true, err
}

// statusPatch returns the patch that puts the report in a Rollout's status, or nil if it is there.
func statusPatch(ro *v1alpha1.Rollout, known state) ([]byte, error) {
	if known.decidedAt.IsZero() || known.condition == nil && conditions.GetRolloutCondition(ro.Status, conditionType) == nil {
		return nil, nil
	}
	stored := reported{&ro.Status.Conditions, &ro.Status.Message}
	next, d := stored.with(known), known.decision
	weights := ptr.Deref(ro.Status.Canary.Weights, v1alpha1.TrafficWeights{})
	untrue := ptr.Deref(weights.Verified, false) && (d.Report.Status != "" && !d.Verdict.InStep ||
		d.Desired.Action == decision.Withdraw && weights.Canary.Weight > 0 && conditions.GetRolloutCondition(ro.Status, v1alpha1.InvalidSpec) != nil)
	if !untrue && equality.Semantic.DeepEqual(stored, next) {
		return nil, nil
	}
	patch, err := json.Marshal(struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   reported          `json:"status"`
	}{metav1.ObjectMeta{ResourceVersion: ro.ResourceVersion}, next})
	if err != nil || !untrue {
		return patch, err
	}
	return jsonpatch.MergeMergePatches(patch, []byte(unverify))
}

func (s *Set) markServed(ctx context.Context, ro *v1alpha1.Rollout, mem *memory) error {
	known, _ := mem.read(ro.UID)
	ex := ptr.Deref(known.experiment, v1alpha1.Experiment{})
	if s.config.ExperimentClient == nil || ex.UID == "" || ex.UID != known.observed.Served || ex.UID == known.marked || ex.Annotations[core.RecordKey] != "" {
		return nil
	}
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"annotations":{%q:%q}}}`, ex.UID, core.RecordKey, decision.ServedRecord)
	_, err := s.config.ExperimentClient.Experiments(ex.Namespace).Patch(ctx, ex.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: core.FieldManager})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("noting that Experiment %q was served: %w", ex.Name, err)
	}
	mem.update(ro.UID, func(next *state) { next.marked = ex.UID })
	return nil
}
