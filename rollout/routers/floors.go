package routers

import (
	"errors"
	"maps"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/rollouts-edge/rollouts-edge/internal/view"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

const kindExperiment = "Experiment"

var errDraining = errors.New("its pods stay until the proxies have stopped sending them requests")

// UpdateReplicaSet sends one of the engine's updates, with a size no lower than the ReplicaSet's floor. The engine
// removes pods in no other way. It is then shown the size that it wanted, so that no step waits, until the floor is gone.
func (s *Set) UpdateReplicaSet(rs *appsv1.ReplicaSet, send func(*appsv1.ReplicaSet) (*appsv1.ReplicaSet, error)) (*appsv1.ReplicaSet, error) {
	ro := s.rolloutOf(rs)
	if ro == nil || ro.DeletionTimestamp != nil || !s.Serves(ro) {
		return send(rs)
	}
	wanted, floor := ptr.Deref(rs.Spec.Replicas, 1), s.verdict(ro).Floors[rs.Name]
	if wanted >= floor {
		reply, err := send(rs)
		if err == nil {
			s.noteWanted(ro, rs.Name, nil)
		}
		return reply, err
	}
	if !metav1.IsControlledBy(rs, ro) {
		// An Experiment fails on any other error, and tries again each second on this one.
		return nil, apierrors.NewConflict(appsv1.Resource("replicasets"), rs.Name, errDraining)
	}
	kept := rs.DeepCopy()
	kept.Spec.Replicas = &floor
	// The engine drops the deadline with the last pod. Without it, scaleDownDelaySeconds would start over.
	const deadline = v1alpha1.DefaultReplicaSetScaleDownDeadlineAnnotationKey
	if stored, err := s.config.ReplicaSets.ReplicaSets(rs.Namespace).Get(rs.Name); err == nil && wanted == 0 && stored.Annotations[deadline] != "" {
		metav1.SetMetaDataAnnotation(&kept.ObjectMeta, deadline, stored.Annotations[deadline])
	}
	reply, err := send(kept)
	if err != nil {
		return nil, err
	}
	s.noteWanted(ro, rs.Name, &wanted)
	return view.Scaled(ro, reply, wanted), nil
}

// noteWanted notes the size that the engine was refused, or with nil that it was not. An update that
// changes nothing stored makes no event, so the engine is woken to go on from what it is now shown.
func (s *Set) noteWanted(ro *v1alpha1.Rollout, replicaSet string, size *int32) {
	s.remember(nameOf(ro)).update(ro.UID, func(next *state) {
		last, had := next.wanted[replicaSet]
		if had == (size != nil) && last == ptr.Deref(size, 0) {
			return
		}
		wanted := map[string]int32{}
		maps.Copy(wanted, next.wanted)
		if delete(wanted, replicaSet); size != nil {
			wanted[replicaSet] = *size
		}
		next.wanted = wanted
		s.config.Queue.AddAfter(nameOf(ro).String(), 0)
	})
}

// stillWanted returns the sizes that a floor still stands above.
func stillWanted(wanted, floors map[string]int32) map[string]int32 {
	wanted = maps.Clone(wanted)
	maps.DeleteFunc(wanted, func(name string, size int32) bool { return floors[name] <= size })
	return wanted
}

// Wanted returns the size that the engine wants for a ReplicaSet which is kept at its floor.
func (s *Set) Wanted(ro *v1alpha1.Rollout, rs *appsv1.ReplicaSet) (size int32, kept bool) {
	mem := s.recall(nameOf(ro))
	if mem == nil {
		return 0, false
	}
	known, _ := mem.read(ro.UID)
	size, kept = known.wanted[rs.Name]
	return size, kept && ptr.Deref(rs.Spec.Replicas, 1) <= known.decision.Verdict.Floors[rs.Name]
}

// rolloutOf returns the Rollout that controls a ReplicaSet, itself or through an Experiment, or nil.
func (s *Set) rolloutOf(rs metav1.Object) *v1alpha1.Rollout {
	owner := metav1.GetControllerOfNoCopy(rs)
	if owner != nil && owner.Kind == kindExperiment && s.config.Experiments != nil {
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
