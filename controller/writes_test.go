package controller

import (
	"encoding/json"
	"testing"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

func TestAnUpdateHasTheStoredRoutingAndTheRestFromTheEngine(t *testing.T) {
	working := &v1alpha1.Rollout{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", ResourceVersion: "7"}}
	working.Spec.Strategy.Canary = &v1alpha1.CanaryStrategy{TrafficRouting: &v1alpha1.RolloutTrafficRouting{Plugins: map[string]json.RawMessage{"carried": json.RawMessage("{}")}}}
	working.Spec.Replicas = ptr.To[int32](1)
	const routing = `{"openshift":{"routes":["100%s"],"newer":9007199254740993}}`
	body, err := withStoredRouting(working, []byte(`{"spec": {"replicas": 5, "strategy": {"canary": {"trafficRouting": `+routing+`}}}}`))
	require.NoError(t, err)
	for _, part := range []string{`"kind":"Rollout"`, `"resourceVersion":"7"`, `"replicas":1`, `"trafficRouting":` + routing} {
		assert.Contains(t, string(body), part)
	}
	assert.NotContains(t, string(body), "carried")
}
