package view

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	tolerant "github.com/argoproj/argo-rollouts/utils/tolerantinformer"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"sigs.k8s.io/yaml"
)

func TestEachRowHasItsViewAndItsTest(t *testing.T) {
	var source string
	for _, pattern := range []string{"*.go", "../../test/e2e/*_test.go"} {
		files, err := filepath.Glob(pattern)
		require.NoError(t, err)
		for _, file := range files {
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			source += string(text)
		}
	}
	for _, row := range table {
		assert.NotEmpty(t, row.shows+row.because)
		for _, function := range []string{row.view, row.test} {
			assert.True(t, regexp.MustCompile(`(?m)^func (\(p Pass\) )?`+function+`\(`).MatchString(source), function)
		}
	}
}

func TestTheEngineLosesTheStatusOfAMalformedRollout(t *testing.T) {
	stable := func(prepare func(*unstructured.Unstructured)) string {
		var stored unstructured.Unstructured
		require.NoError(t, yaml.Unmarshal([]byte(`{metadata: {name: web}, status: {stableRS: old},
  spec: {template: {spec: {containers: [{resources: {requests: {memory: 512MB}}}]}}}}`), &stored.Object))
		prepare(&stored)
		store := tolerant.NewTolerantRolloutInformer(dynamicinformer.NewDynamicSharedInformerFactory(nil, 0)).Informer().GetStore()
		require.NoError(t, store.Add(&stored))
		ro, ok := store.List()[0].(*v1alpha1.Rollout)
		require.True(t, ok)
		return ro.Status.StableRS
	}
	assert.Empty(t, stable(func(*unstructured.Unstructured) {}))
	assert.Equal(t, "old", stable(KeepStatus))
}

func TestAShownStableWeightIsNeverSent(t *testing.T) {
	for _, row := range []struct{ stored, next, shown int32 }{{0, 0, 1}, {0, 1, 0}, {0, 50, 1}, {50, 0, 50}} {
		p := Pass{Rollout: &v1alpha1.Rollout{}, Status: &v1alpha1.RolloutStatus{}}
		stored, next := &v1alpha1.TrafficWeights{}, &v1alpha1.TrafficWeights{}
		stored.Stable.Weight, next.Stable.Weight = row.stored, row.next
		p.Rollout.Status.Canary.Weights, p.Status.Canary.Weights = stored, next
		p.StableWeight(1)
		assert.Equal(t, row.shown, stored.Stable.Weight, "%+v", row)
		after := row.stored
		if next.Stable.Weight != stored.Stable.Weight {
			after = next.Stable.Weight
		}
		assert.Equal(t, row.next, after, "%+v", row)
	}
}
