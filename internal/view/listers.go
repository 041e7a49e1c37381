package view

import (
	"slices"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"github.com/argoproj/argo-rollouts/utils/annotations"
	"github.com/argoproj/argo-rollouts/utils/defaults"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	appslisters "k8s.io/client-go/listers/apps/v1"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/rollouts-edge/rollouts-edge/internal/decision"
)

// Rollouts answers for the Rollouts in the engine's cache.
type Rollouts interface {
	Cached(types.NamespacedName) *v1alpha1.Rollout
	// HoldsSelector reports whether the canary Service must not move to the new revision.
	HoldsSelector(*v1alpha1.Rollout) bool
	// NeedsWholePass reports whether a pass that only scales would do harm.
	NeedsWholePass(*v1alpha1.Rollout) bool
	Serves(*v1alpha1.Rollout) bool
}

// Services shows a canary Service whose selector is held as if it had moved. The engine moves one only if its lister shows another.
func Services(lister corelisters.ServiceLister, rollouts Rollouts) corelisters.ServiceLister {
	return serviceLister{lister, rollouts}
}

type serviceLister struct {
	corelisters.ServiceLister
	rollouts Rollouts
}

func (l serviceLister) Services(namespace string) corelisters.ServiceNamespaceLister {
	return namespaceServices{l.ServiceLister.Services(namespace), l.rollouts}
}

type namespaceServices struct {
	corelisters.ServiceNamespaceLister
	rollouts Rollouts
}

func (l namespaceServices) Get(name string) (*corev1.Service, error) {
	service, err := l.ServiceNamespaceLister.Get(name)
	if err != nil || service.Spec.Selector == nil {
		return service, err
	}
	ro := l.rollouts.Cached(types.NamespacedName{Namespace: service.Namespace, Name: service.Annotations[v1alpha1.ManagedByRolloutsKey]})
	if ro == nil || ro.Spec.Strategy.Canary == nil || service.Spec.Selector[v1alpha1.DefaultRolloutUniqueLabelKey] == ro.Status.CurrentPodHash ||
		!slices.Contains(decision.CanaryServices(ro), name) || !l.rollouts.HoldsSelector(ro) {
		return service, nil
	}
	service = service.DeepCopy()
	service.Spec.Selector[v1alpha1.DefaultRolloutUniqueLabelKey] = ro.Status.CurrentPodHash
	return service, nil
}

// ReplicaSets hides the annotation by which the engine tells a change of replicas. It sets that again when it next scales.
// It shows each ReplicaSet of our Rollouts Scaled.
func ReplicaSets(lister appslisters.ReplicaSetLister, rollouts Rollouts) appslisters.ReplicaSetLister {
	return replicaSetLister{lister, rollouts}
}

type replicaSetLister struct {
	appslisters.ReplicaSetLister
	rollouts Rollouts
}

func (l replicaSetLister) ReplicaSets(namespace string) appslisters.ReplicaSetNamespaceLister {
	return namespaceReplicaSets{l.ReplicaSetLister.ReplicaSets(namespace), l.rollouts}
}

type namespaceReplicaSets struct {
	appslisters.ReplicaSetNamespaceLister
	rollouts Rollouts
}

func (l namespaceReplicaSets) List(selector labels.Selector) ([]*appsv1.ReplicaSet, error) {
	all, err := l.ReplicaSetNamespaceLister.List(selector)
	for i, rs := range all {
		owner := metav1.GetControllerOfNoCopy(rs)
		if owner == nil || defaults.GetReplicasOrDefault(rs.Spec.Replicas) == 0 && rs.Status.Replicas == 0 {
			continue
		}
		ro := l.rollouts.Cached(types.NamespacedName{Namespace: rs.Namespace, Name: owner.Name})
		if ro == nil || ro.UID != owner.UID {
			continue
		}
		if l.rollouts.Serves(ro) {
			all[i] = Scaled(rs)
		}
		if decision.WantedSize(rs) > 0 && annotations.ReplicasAnnotationsNeedUpdate(rs, defaults.GetReplicasOrDefault(ro.Spec.Replicas)) && l.rollouts.NeedsWholePass(ro) {
			all[i] = all[i].DeepCopy()
			delete(all[i].Annotations, annotations.DesiredReplicasAnnotation)
		}
	}
	return all, err
}

// Scaled returns a ReplicaSet as it would be with no floor: at the size that the engine asked for, and with no pod beyond that.
// The engine reads these numbers for the Rollout's status, its health, its progress deadline and its next step.
func Scaled(rs *appsv1.ReplicaSet) *appsv1.ReplicaSet {
	size := decision.WantedSize(rs)
	if size == defaults.GetReplicasOrDefault(rs.Spec.Replicas) && rs.Status.Replicas <= size {
		return rs
	}
	rs = rs.DeepCopy()
	rs.Spec.Replicas = &size
	for _, pods := range []*int32{&rs.Status.Replicas, &rs.Status.FullyLabeledReplicas, &rs.Status.ReadyReplicas, &rs.Status.AvailableReplicas} {
		*pods = min(*pods, size)
	}
	return rs
}
