package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	autoscalingv1 "k8s.io/api/autoscaling/v1"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

// Each test here runs one public report about the engine twice: it shows the fault
// in the stock controller, and the right behaviour in ours. When the stock half
// fails after an engine upgrade, our correction can go.
func onBoth(t *testing.T, scenario func(a *scene.App, stock bool)) {
	t.Helper()
	t.Parallel()
	for name, stock := range map[string]bool{"stock": true, "ours": false} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t)
			if stock {
				a.StartController(lab.ControllerOptions{Program: lab.StockController})
			}
			a.Ingress("public")
			scenario(a, stock)
		})
	}
}

func writtenWeight(a *scene.App) string {
	return a.GetIngress(publicCanary).Annotations[nginxKey+"canary-weight"]
}

// argoproj/argo-rollouts#3941
func TestAFastRollbackRaisesTheWeightWithItsPods(t *testing.T) {
	onBoth(t, func(a *scene.App, stock bool) {
		a.Spec = "replicas: 4, rollbackWindow: {revisions: 3}"
		a.Deploy("scaleDownDelaySeconds: 1, " + scene.Canary(viaPublic, 100))
		// The window goes by the ReplicaSets' creation times, in seconds.
		awaitNextSecond(a)
		a.Release("v2")
		a.AwaitPause(1)
		a.Finish()
		a.AwaitPods("v1", 0)

		shared.Kubelet.LimitReady(a.Namespace, "v1", 1)
		a.Release("v1")
		a.LimitReady("v1", 1, 5)
		a.Passes()
		if stock {
			assert.Equal(a.T, "100", writtenWeight(a))
			return
		}
		assert.Equal(a.T, "25", writtenWeight(a))
		assert.EqualValues(a.T, 25, a.Weight())
		shared.Kubelet.LimitReady(a.Namespace, "v1", lab.NoLimit)
		a.AwaitHealthy()
	})
}

func dynamicAbort(a *scene.App, stock bool, option string) {
	a.Spec = "replicas: 10"
	a.Start("dynamicStableScale: true, " + option + ", " + scene.Canary(viaPublic, 5, 50))
	a.Promote(3)
	a.AwaitPods("v1", 5)
	a.CLI("abort")
	a.AwaitPods("v1", 10)
	if stock {
		scene.Becomes(a, 5, a.Weight)
		a.Passes()
		assert.Equal(a.T, "5", writtenWeight(a))
		return
	}
	a.AwaitCanaryWeight("public", 0)
}

// The engine has its own fix for argoproj/argo-rollouts#4898. Our weight and our views must not undo it.
func TestADynamicAbortWithADelayReachesZero(t *testing.T) {
	a := newApp(t)
	a.Ingress("public")
	dynamicAbort(a, false, "abortScaleDownDelaySeconds: 600")
	keeps(a, "v2", 5)
}

// argoproj/argo-rollouts#4841
func TestADynamicAbortWithMinPodsReachesZero(t *testing.T) {
	onBoth(t, func(a *scene.App, stock bool) {
		if dynamicAbort(a, stock, "minPodsPerReplicaSet: 3"); !stock {
			a.AwaitPods("v2", 0)
		}
	})
}

// argoproj/argo-rollouts#4561
func TestAStepHasItsWeightWhileStableIsShortOfPods(t *testing.T) {
	onBoth(t, func(a *scene.App, stock bool) {
		a.Spec = "replicas: 4"
		a.Start(scene.Canary(viaPublic, 10, 25))
		a.LimitReady("v1", 2, 3)
		a.Promote(3)
		if stock {
			assert.Equal(a.T, "10", writtenWeight(a))
			return
		}
		assert.Equal(a.T, "25", writtenWeight(a))
		a.DeleteIngress(publicCanary)
		a.AwaitCanaryWeight("public", 25)
	})
}

// argoproj/argo-rollouts#4847
func TestScaleReportsNoMoreThanTheReplicas(t *testing.T) {
	onBoth(t, func(a *scene.App, stock bool) {
		a.Spec = "replicas: 10"
		a.Start(scene.Canary(viaPublic, 10))
		a.Passes()
		raw, err := shared.Argo.ArgoprojV1alpha1().RESTClient().Get().Namespace(a.Namespace).Resource("rollouts").Name(a.Name).SubResource("scale").DoRaw(a.Ctx())
		require.NoError(a.T, err)
		var scale autoscalingv1.Scale
		require.NoError(a.T, json.Unmarshal(raw, &scale))
		assert.Equal(a.T, map[bool]int32{true: 11, false: 10}[stock], scale.Status.Replicas)
		assert.EqualValues(a.T, 11, a.Rollout().Status.Replicas)
	})
}

// argoproj/argo-rollouts#3686
func TestAFullPromotionWithNoReplicas(t *testing.T) {
	onBoth(t, func(a *scene.App, stock bool) {
		a.Spec = "replicas: 0"
		a.Start(dynamic + "trafficRouting: {" + viaPublic + "}, steps: [{setCanaryScale: {replicas: 1}}, {pause: {}}]")
		a.CLI("promote", "--full")
		if !stock {
			a.AwaitHealthy()
			a.AwaitPods("v2", 0)
			return
		}
		scene.Becomes(a, true, func() bool {
			log, err := os.ReadFile(shared.Controllers(a.Namespace)[0].Log)
			return err == nil && strings.Contains(string(log), "divide by zero")
		})
	})
}

// argoproj/argo-rollouts#1841
func TestAnAbortDelayOfZeroKeepsTheCanarysPods(t *testing.T) {
	t.Parallel()
	for name, scale := range map[string]string{"fixed": "", "dynamic": dynamic} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(a *scene.App, stock bool) {
				a.Spec = "replicas: 4"
				a.Start(scale + "abortScaleDownDelaySeconds: 0, " + scene.Canary(viaPublic, 50))
				a.CLI("abort")
				if stock {
					a.AwaitPods("v2", 0)
					return
				}
				a.AwaitCanaryWeight("public", 0)
				a.AwaitPods("v1", 4)
				a.Patch(`{"spec": {"replicas": 5}}`)
				a.AwaitPods("v1", 5)
				keeps(a, "v2", 2)
				assert.EqualValues(a.T, 2, a.Rollout().Status.UpdatedReplicas, "the engine has asked for them to go")
				a.Release("v3")
				a.AwaitPods("v2", 0)
			})
		})
	}
}
