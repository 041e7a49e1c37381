package e2e

import (
	"crypto/rand"
	"encoding/json"
	"testing"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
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

// awaitAttempts stands in for Passes on a Rollout that does not decode, whose status may never show that it was seen.
func awaitAttempts(a *scene.App, controller *lab.Controller) {
	a.T.Helper()
	passes := func() float64 { return a.Metric(controller, "rollout_reconcile_count", `namespace="`+a.Namespace+`"`) }
	for range 3 {
		before := passes()
		a.Patch(`{"metadata": {"labels": {"nudge": "` + rand.Text() + `"}}}`)
		scene.Becomes(a, true, func() bool { return passes() > before })
	}
}

var malformedFields = []string{"resources: {requests: {memory: 512MB}}", "resources: {limits: {cpu: 1 core}}", "readinessProbe: {tcpSocket: {port: 99999999999}}"}

func TestAFieldThatDoesNotDecodeCostsNoStatusAndSkipsNoStep(t *testing.T) {
	onEveryStrategy(t, func(a *scene.App, pause int32) {
		stable := a.Rollout().Status.StableRS
		for i, field := range malformedFields {
			version := "v2" + string(rune('a'+i))
			a.Container = field
			a.Release(version)
			awaitAttempts(a, sharedController)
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

func TestTheStoredTemplateIsInNormalForm(t *testing.T) {
	onEveryStrategy(t, func(a *scene.App, pause int32) {
		resources := func() string {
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
		assert.Equal(a.T, "{}", resources())
		a.Container = "resources: {limits: {cpu: 1}, requests: {cpu: 1000m}}"
		a.Release("v2")
		a.AwaitPause(pause)
		assert.JSONEq(a.T, `{"limits": {"cpu": "1"}, "requests": {"cpu": "1"}}`, resources())
	})
}
