package controller

import (
	"encoding/json"
	"testing"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"github.com/argoproj/argo-rollouts/pkg/client/clientset/versioned/fake"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

func storedAndWorkingCopy() (stored, working *v1alpha1.Rollout) {
	stored = &v1alpha1.Rollout{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", ResourceVersion: "7"}}
	stored.Spec.Strategy.Canary = &v1alpha1.CanaryStrategy{DynamicStableScale: true, TrafficRouting: &v1alpha1.RolloutTrafficRouting{}}
	stored.Status.StableRS, stored.Status.Canary.Weights = "old", &v1alpha1.TrafficWeights{Canary: v1alpha1.WeightDestination{Weight: 100}}
	working = stored.DeepCopy()
	working.Spec.Strategy.Canary.TrafficRouting.Plugins = map[string]json.RawMessage{"carried": json.RawMessage("{}")}
	return stored, working
}

func TestAnUpdateHasTheStoredRoutingAndTheRestFromTheEngine(t *testing.T) {
	_, working := storedAndWorkingCopy()
	working.Spec.Replicas = ptr.To[int32](1)
	const routing = `{"openshift":{"routes":["100%s"],"newer":9007199254740993}}`
	body, err := withStoredRouting(working, []byte(`{"spec": {"replicas": 5, "strategy": {"canary": {"trafficRouting": `+routing+`}}}}`))
	require.NoError(t, err)
	for _, part := range []string{`"kind":"Rollout"`, `"resourceVersion":"7"`, `"replicas":1`, `"trafficRouting":` + routing} {
		assert.Contains(t, string(body), part)
	}
	assert.NotContains(t, string(body), "carried")
}

func TestThePaddedStableWeightIsNeverStored(t *testing.T) {
	stored, working := storedAndWorkingCopy()
	padStable(working)
	require.EqualValues(t, 1, working.Status.Canary.Weights.Stable.Weight)
	reply, err := guardedClientset{fake.NewSimpleClientset(stored)}.ArgoprojV1alpha1().Rollouts("shop").UpdateStatus(t.Context(), working, metav1.UpdateOptions{})
	require.NoError(t, err)
	assert.Zero(t, reply.Status.Canary.Weights.Stable.Weight)

	// A real weight of 1 must differ from the stored one, or the engine would not patch it.
	next := working.Status.DeepCopy()
	next.Canary.Weights.Canary.Weight = 99
	hidePadding(working, next)
	assert.Zero(t, working.Status.Canary.Weights.Stable.Weight)
}
