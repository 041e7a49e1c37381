package routers

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/rollouts-edge/rollouts-edge/internal/decision"
)

// EvictionBudget is how many of some pods a restart may evict now.
type EvictionBudget struct {
	Pods      []cache.ObjectName
	Evictions int32
}

// EvictionBudgets returns the budgets of the Rollouts that we serve, from a list that has all their pods.
// Those of a ReplicaSet that is only kept for its traffic have none, since they would not be replaced.
func (s *Set) EvictionBudgets(pods []corev1.Pod) []*EvictionBudget {
	budgets, kept := map[types.UID]*EvictionBudget{}, &EvictionBudget{}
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
		budget := budgets[ro.UID]
		if decision.WantedSize(rs) == 0 {
			budget = kept
		}
		budget.Pods = append(budget.Pods, cache.MetaObjectToName(&pod))
	}
	return slices.AppendSeq([]*EvictionBudget{kept}, maps.Values(budgets))
}
