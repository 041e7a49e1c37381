package routers

import (
	"context"
	"fmt"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollouts-edge/rollouts-edge/internal/decision"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// experiment returns an Experiment from the engine's cache, with its Rollout if we serve that.
func (s *Set) experiment(name types.NamespacedName) (metav1.Object, *v1alpha1.Rollout) {
	item, _, _ := s.config.Experiments.GetByKey(name.String()) // an in-memory store never fails
	ex, cached := item.(metav1.Object)
	if !cached {
		return nil, nil
	}
	return ex, s.servedOwner(ex)
}

// AwaitsShares reports whether an Experiment's duration and analyses must not start yet, since it does not have its traffic.
func (s *Set) AwaitsShares(name types.NamespacedName) bool {
	ex, ro := s.experiment(name)
	return ro != nil && decision.WeighsExperiment(ro) && ex.GetAnnotations()[core.RecordKey] == ""
}

// KeepsPodsOf reports whether an Experiment has pods that must not go yet, as they would with it.
func (s *Set) KeepsPodsOf(name types.NamespacedName) bool {
	ex, ro := s.experiment(name)
	if ro == nil {
		return false
	}
	snapshot, d := s.decide(ro)
	for _, rs := range snapshot.ExperimentSets {
		if metav1.IsControlledBy(rs, ex) && d.Verdict.Floors[rs.Name] > 0 {
			return true
		}
	}
	return false
}

// recordExperiment notes on the current Experiment that it has its shares, or has lost them.
func (s *Set) recordExperiment(ctx context.Context, ro *v1alpha1.Rollout, mem *memory) error {
	known, _ := mem.read(ro.UID)
	ex := known.experiment
	if ex == nil {
		return nil
	}
	record := known.observed.ExperimentRecord(ex)
	if record == "" || known.recorded == string(ex.UID)+record {
		return nil
	}
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"annotations":{%q:%q}}}`, ex.UID, core.RecordKey, record)
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := s.config.Argo.Experiments(ex.Namespace).Patch(ctx, ex.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: core.FieldManager})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("noting on Experiment %q whether it is served: %w", ex.Name, err)
	}
	mem.update(ro.UID, func(next *state) { next.recorded = string(ex.UID) + record })
	return nil
}
