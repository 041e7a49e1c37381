package e2e

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

// onEveryStrategy runs a scenario on a healthy Rollout of each kind. Its releases pause at the given step.
func onEveryStrategy(t *testing.T, scenario func(a *scene.App, pause int32)) {
	t.Helper()
	t.Parallel()
	for name, canary := range map[string]string{
		"no router":       "steps: [{setWeight: 50}, {pause: {}}]",
		"blue-green":      "",
		"our routers":     scene.Canary(viaBoth, 50),
		"plugin spelling": scene.Canary("plugins: {argoproj-labs/openshift: {routes: [main]}}", 50),
	} {
		t.Run(name, func(t *testing.T) {
			a, pause := newApp(t), int32(1)
			if canary == "" {
				a.BlueGreen, pause = blueGreen, 0
			}
			a.Ingress("public")
			a.Route("main")
			a.Deploy(canary)
			scenario(a, pause)
		})
	}
}

// awaitSeen waits until the controller has seen a Rollout's spec, even one that does not decode.
func awaitSeen(a *scene.App) {
	a.T.Helper()
	scene.Becomes(a, true, func() bool {
		var stored struct {
			Metadata struct{ Generation json.Number }
			Status   struct{ ObservedGeneration string }
		}
		raw, err := a.Stored(a.Ctx())
		return err == nil && json.Unmarshal(raw, &stored) == nil && stored.Status.ObservedGeneration == stored.Metadata.Generation.String()
	})
}

var malformedFields = []string{
	"resources: {requests: {memory: 512MB}}", "resources: {limits: {cpu: 1 core}}",
	"readinessProbe: {tcpSocket: {port: 99999999999}}, resources: {requests: {memory: 1Mi}}",
}

func TestAFieldThatDoesNotDecodeCostsNoStatusAndSkipsNoStep(t *testing.T) {
	onEveryStrategy(t, func(a *scene.App, pause int32) {
		stable := a.Rollout().Status.StableRS
		for i, field := range malformedFields {
			version := "v2" + string(rune('a'+i))
			a.Container = field
			a.Release(version)
			// Other writes race the controller's, and one that wins must not cost the status either.
			for nudge := range 3 {
				a.Patch(fmt.Sprintf(`{"metadata": {"labels": {"nudge": "%d"}}}`, nudge))
			}
			awaitSeen(a)
			a.Container = "resources: {requests: {memory: 512Mi}}"
			a.Release(version)
			scene.Becomes(a, true, func() bool { phase := a.State().Phase; return phase != "" && phase != v1alpha1.RolloutPhaseProgressing })
			require.Equal(a.T, stable, a.Rollout().Status.StableRS, field)
			a.AwaitPause(pause)
			_, ready := a.Pods("v1")
			assert.Positive(a.T, ready, field)
		}
	})
}

// storedResources returns the container's resources as the API server has them.
func storedResources(a *scene.App) string {
	var stored struct {
		Spec struct {
			Template struct {
				Spec struct {
					Containers []struct{ Resources json.RawMessage }
				}
			}
		}
	}
	raw, err := a.Stored(a.Ctx())
	require.NoError(a.T, err)
	require.NoError(a.T, json.Unmarshal(raw, &stored))
	return string(stored.Spec.Template.Spec.Containers[0].Resources)
}

func TestTheStoredTemplateIsInNormalForm(t *testing.T) {
	onEveryStrategy(t, func(a *scene.App, pause int32) {
		assert.Equal(a.T, "{}", storedResources(a))
		a.Container = "resources: {limits: {cpu: 1}, requests: {cpu: 1000m}}"
		a.Release("v2")
		a.AwaitPause(pause)
		assert.JSONEq(a.T, `{"limits": {"cpu": "1"}, "requests": {"cpu": "1"}}`, storedResources(a))
	})
}
