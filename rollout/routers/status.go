package routers

import (
	"context"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// maxStorers bounds our writes to statuses, of which every Rollout needs one after an upgrade.
const maxStorers = 8

// PatchStatus sends one of the engine's merge patches to a Rollout's status, with our report
// in it. The engine works from a cache, and would otherwise put back what we have since changed.
func (s *Set) PatchStatus(name types.NamespacedName, patch []byte, send func([]byte) (*v1alpha1.Rollout, error)) (*v1alpha1.Rollout, error) {
	ro, mem := s.Cached(name), s.recall(name)
	if ro == nil || mem == nil || !s.Serves(ro) {
		return send(patch)
	}
	mem.statusWrites.Lock()
	defer mem.statusWrites.Unlock()
	known, _ := mem.read(ro.UID)
	patch, err := known.status.Amend(ro, patch)
	if err != nil {
		return nil, err
	}
	return send(patch)
}

// store writes the report to the Rollout's status if that lacks it, and notes on an Experiment that it was served.
func (s *Set) store(ctx context.Context, name types.NamespacedName) (bool, error) {
	ro, mem := s.Cached(name), s.recall(name)
	if ro == nil || mem == nil {
		return true, nil
	}
	if err := s.recordExperiment(ctx, ro, mem); err != nil {
		return false, err
	}
	s.storers <- struct{}{}
	defer func() { <-s.storers }()
	mem.statusWrites.Lock()
	defer mem.statusWrites.Unlock()
	known, _ := mem.read(ro.UID)
	patch, err := known.status.Patch(ro, known.decision)
	if patch == nil {
		return true, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err = s.config.Argo.Rollouts(name.Namespace).Patch(ctx, name.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: core.FieldManager}, "status")
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return false, nil
	}
	return true, err
}
