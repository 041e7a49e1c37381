package routers

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

// EvictionBudget is how many of one Rollout's pods a restart may evict now.
type EvictionBudget struct {
	Pods      []cache.ObjectName
	Evictions int32
}

// EvictionBudgets returns the budget of each Rollout that we serve, by its UID, from a list that has all its pods.
func (s *Set) EvictionBudgets(pods []corev1.Pod) map[types.UID]*EvictionBudget {
	budgets := map[types.UID]*EvictionBudget{}
	for _, pod := range pods {
		owner := metav1.GetControllerOfNoCopy(&pod)
		if owner == nil {
			continue
		}
		rs, err := s.config.ReplicaSets.Lister().ReplicaSets(pod.Namespace).Get(owner.Name)
		if err != nil {
			continue // it is no Rollout's
		}
		ro := s.servedOwner(rs)
		if ro == nil {
			continue
		}
		if budgets[ro.UID] == nil {
			budgets[ro.UID] = &EvictionBudget{Evictions: s.snapshot(ro, state{}).Evictions(pods, time.Now())}
		}
		budgets[ro.UID].Pods = append(budgets[ro.UID].Pods, cache.MetaObjectToName(&pod))
	}
	return budgets
}
