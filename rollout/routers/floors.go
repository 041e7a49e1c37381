package routers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"github.com/argoproj/argo-rollouts/utils/annotations"
	"github.com/argoproj/argo-rollouts/utils/conditions"
	"github.com/argoproj/argo-rollouts/utils/defaults"
	enginerecord "github.com/argoproj/argo-rollouts/utils/record"
	replicasetutil "github.com/argoproj/argo-rollouts/utils/replicaset"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/rollouts-edge/rollouts-edge/internal/decision"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

const kindExperiment = "Experiment"

var errDraining = errors.New("its pods stay until the proxies have stopped sending them requests")

// Floor is how far one of a served Rollout's ReplicaSets may be scaled down now.
type Floor struct {
	// Stored is the ReplicaSet as the cache has it.
	Stored   *appsv1.ReplicaSet
	size     int32
	snapshot decision.Snapshot
}

// FloorOf returns a ReplicaSet's floor, or nil if the ReplicaSet is the engine's alone.
func (s *Set) FloorOf(namespace, name string) *Floor {
	rs, err := s.config.ReplicaSets.Lister().ReplicaSets(namespace).Get(name)
	if err != nil {
		return nil // it is too new to have had traffic
	}
	ro := s.servedOwner(rs)
	if ro == nil {
		return nil
	}
	snapshot, d := s.decide(ro)
	return &Floor{rs, d.Verdict.Floors[name], snapshot}
}

// Allows returns a Conflict for a size below the floor. An Experiment fails on any other error, and tries again each second on this one.
func (f *Floor) Allows(size int32) error {
	if f == nil || size >= f.size {
		return nil
	}
	return apierrors.NewConflict(appsv1.Resource("replicasets"), f.Stored.Name, errDraining)
}

// Records reports whether a lower size can be recorded for later. Only the Rollout's own ReplicaSets are shown to the engine by their record.
func (f *Floor) Records() bool {
	return f != nil && metav1.IsControlledBy(f.Stored, f.snapshot.Rollout)
}

// Resize returns what to store when the engine asks for a size.
func (f *Floor) Resize(wanted int32) decision.Resize {
	return f.snapshot.Resize(f.Stored, wanted, f.size)
}

// SizePatch is the part of a ReplicaSet that scaling changes, as a merge patch.
type SizePatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion,omitempty"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Replicas *int32 `json:"replicas,omitempty"`
	} `json:"spec"`
}

// PatchFor returns the patch that stores a Resize.
func PatchFor(resize decision.Resize) (patch SizePatch) {
	patch.Spec.Replicas = &resize.Size
	patch.Metadata.Annotations = map[string]*string{core.RecordKey: nil}
	if resize.Record != "" {
		patch.Metadata.Annotations[core.RecordKey] = &resize.Record
	}
	return patch
}

// scaleDown finishes what a floor has put off. The engine cannot be left to do it, since it scales nothing while it is paused.
func (s *Set) scaleDown(ctx context.Context, name types.NamespacedName) (bool, error) {
	ro := s.Cached(name)
	if ro == nil || ro.DeletionTimestamp != nil || !s.Serves(ro) {
		return true, nil
	}
	snapshot, d := s.decide(ro)
	var errs []error
	for _, rs := range snapshot.ReplicaSets {
		if resize, due := d.Resizes[rs.Name]; due {
			errs = append(errs, s.resize(ctx, ro, rs, resize))
		}
	}
	return true, errors.Join(errs...)
}

func (s *Set) resize(ctx context.Context, ro *v1alpha1.Rollout, rs *appsv1.ReplicaSet, resize decision.Resize) error {
	patch := PatchFor(resize)
	patch.Metadata.ResourceVersion = rs.ResourceVersion
	if resize.Rescaled {
		patch.Metadata.Annotations[annotations.DesiredReplicasAnnotation] = ptr.To(fmt.Sprint(defaults.GetReplicasOrDefault(ro.Spec.Replicas)))
	}
	body, _ := json.Marshal(patch) // strings and numbers always encode
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := s.config.Kube.AppsV1().ReplicaSets(rs.Namespace).Patch(ctx, rs.Name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: core.FieldManager})
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil // the watch will bring the newer one
	}
	if err != nil {
		return fmt.Errorf("scaling ReplicaSet %q down: %w", rs.Name, err)
	}
	if was := ptr.Deref(rs.Spec.Replicas, 1); resize.Size != was {
		revision, _ := replicasetutil.Revision(rs)
		s.config.EngineRecorder.Eventf(ro.DeepCopy(), enginerecord.EventOptions{EventReason: conditions.ScalingReplicaSetReason},
			conditions.ScalingReplicaSetMessage, "down", rs.Name, revision, was, resize.Size)
	}
	return nil
}

// servedOwner returns rolloutOf an object if we serve that Rollout, and it is not being deleted.
func (s *Set) servedOwner(object metav1.Object) *v1alpha1.Rollout {
	if ro := s.rolloutOf(object); ro != nil && ro.DeletionTimestamp == nil && s.Serves(ro) {
		return ro
	}
	return nil
}

// rolloutOf returns the Rollout that controls an object, itself or through an Experiment, or nil.
func (s *Set) rolloutOf(rs metav1.Object) *v1alpha1.Rollout {
	owner := metav1.GetControllerOfNoCopy(rs)
	if owner != nil && owner.Kind == kindExperiment {
		item, _, _ := s.config.Experiments.GetByKey(rs.GetNamespace() + "/" + owner.Name) // an in-memory store never fails
		if ex, ok := item.(metav1.Object); ok {
			owner = metav1.GetControllerOfNoCopy(ex)
		}
	}
	if owner == nil || owner.Kind != core.KindRollout {
		return nil
	}
	if ro := s.Cached(types.NamespacedName{Namespace: rs.GetNamespace(), Name: owner.Name}); ro != nil && ro.UID == owner.UID {
		return ro
	}
	return nil
}
