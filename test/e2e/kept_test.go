package e2e

import (
	"testing"
	"time"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"github.com/argoproj/argo-rollouts/utils/conditions"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

// These tests are about what the engine would make of the pods that we keep, and of our waits.

// awaitNextSecond waits until a time in whole seconds is later than all before the call.
func awaitNextSecond(a *scene.App) {
	a.T.Helper()
	first := metav1.Now().Unix()
	scene.Becomes(a, true, func() bool { return metav1.Now().Unix() > first })
}

// awaitDeadline waits until the progress deadline has run out, counted from now, and the engine has looked since.
func awaitDeadline(a *scene.App) {
	a.T.Helper()
	over := time.Now().Add(time.Duration(*a.Rollout().Spec.ProgressDeadlineSeconds+1) * time.Second)
	scene.Becomes(a, true, func() bool { return time.Now().After(over) })
	a.Passes()
}

func TestARestartEvictsOnePodAtATimeWhileOldPodsAreKept(t *testing.T) {
	a := newApp(t)
	a.Spec, a.Grace = "replicas: 4", 0
	a.Route("main")
	a.StartController(withFlags("--proxy-settle=1h"))
	a.Start("maxUnavailable: 1, scaleDownDelaySeconds: 1, " + scene.Canary(viaMain, 50))
	a.Finish()
	awaitAskedToGo(a)

	least := a.WatchReady()
	awaitNextSecond(a)
	a.CLI("restart")
	restartAt := a.Rollout().Spec.RestartAt
	scene.Becomes(a, 4, func() (restarted int) {
		pods, err := shared.Kube.CoreV1().Pods(a.Namespace).List(a.Ctx(), metav1.ListOptions{})
		require.NoError(t, err)
		for _, pod := range pods.Items {
			if !pod.CreationTimestamp.Before(restartAt) {
				restarted++
			}
		}
		return restarted
	})
	a.Passes()
	assert.Equal(t, 7, least(), "of 4 new pods and 4 that are kept")
}

func TestMoreReplicasDoNotLowerTheWeight(t *testing.T) {
	onBoth(t, func(a *scene.App, _ bool) {
		a.Spec = "replicas: 5"
		a.Start(dynamic + scene.Canary(viaPublic, 60))
		a.AwaitPods("v1", 2)
		shared.Kubelet.LimitReady(a.Namespace, "v2", 3)
		unchanged := a.GetIngress(publicCanary).ResourceVersion
		a.Patch(`{"spec": {"replicas": 10}}`)
		a.AwaitPods("v2", 6)
		a.LimitReady("v2", 3, 7)
		a.Passes()
		assert.Equal(a.T, "60", writtenWeight(a))
		assert.Equal(a.T, unchanged, a.GetIngress(publicCanary).ResourceVersion)
	})
}

func TestKeptPodsDoNotCountAgainstTheProgressDeadline(t *testing.T) {
	a := newApp(t)
	a.Spec = "replicas: 2"
	a.Route("main")
	a.StartController(withFlags("--proxy-settle=1h"))
	a.Start("scaleDownDelaySeconds: 1, " + scene.Canary(viaMain, 50))
	a.Finish()
	awaitAskedToGo(a)
	a.Patch(`{"spec": {"progressDeadlineSeconds": 1}}`)
	awaitDeadline(a)
	keeps(a, "v1", 2)
	assert.Equal(t, v1alpha1.RolloutPhaseHealthy, a.State().Phase)
	assert.Equal(t, corev1.ConditionTrue, conditions.GetRolloutCondition(a.Rollout().Status, v1alpha1.RolloutHealthy).Status)
}

func TestAWaitForAWriteDoesNotCountAgainstTheProgressDeadlineButAFaultDoes(t *testing.T) {
	a := newApp(t)
	a.Route("main")
	a.Start(scene.Canary(viaMain, 20, 40))
	webhook := a.Webhook(lab.On("routes", lab.Verdict{Hang: true}))
	a.Patch(`{"spec": {"progressDeadlineSeconds": 2, "progressDeadlineAbort": true}}`)
	a.CLI("promote")
	awaitDeadline(a)
	require.Equal(t, scene.State{Phase: v1alpha1.RolloutPhaseProgressing, Step: 2}, a.State())
	webhook.Set(lab.On("routes", lab.Verdict{Refusal: "frozen"}))
	a.AwaitMessage("RolloutAborted", "timed out")
}

func TestDrainedPodsGoWhileTheRolloutIsPaused(t *testing.T) {
	a := newApp(t)
	a.Spec = "replicas: 4"
	a.Route("main")
	controller := a.StartController(withFlags("--proxy-settle=1h"))
	a.Start(dynamic + scene.Canary(viaMain, 75))
	awaitKept(a)
	a.CLI("pause")
	keeps(a, "v1", 4)
	controller.Kill()
	a.StartController(withFlags("--proxy-settle=1s"))
	a.AwaitPods("v1", 1)
	assert.True(t, a.Rollout().Spec.Paused)
}

func TestAnotherRolloutsStepsKeepNoPodsOnASharedRoute(t *testing.T) {
	a := newApp(t)
	a.StartController(withFlags("--proxy-settle=3s"))
	other := a.Sibling("other")
	edge := a.GatewayEdge()
	route := a.NewGatewayRoute("HTTPRoute", "web")
	route.Parent = "name: " + a.Namespace
	route.Declare(scene.ToStable, "{matches: [{path: {value: /other}}], backendRefs: [{name: other-stable, port: 80}]}")
	a.Start(dynamic + scene.Canary(viaWeb, 50))
	other.Start(scene.Canary(viaWeb, 20, 40))
	a.CLI("abort")
	route.AwaitSplit("stable/1; other-stable/80 other-canary/20")
	a.Serves("v1", 100, edge.Entrances...)
	scene.Becomes(a, true, func() bool { return a.Weight() == 0 && *a.Rollout().Status.Canary.Weights.Verified })

	// From here on the Gateway lags behind the other Rollout's step, as it would behind each of many.
	for _, replica := range edge.Replicas {
		t.Cleanup(replica.Freeze())
	}
	other.CLI("promote")
	route.AwaitSplit("stable/1; other-stable/60 other-canary/40")
	a.AwaitPods("v2", 0)
}

func TestARestartMovesNoTrafficWhileAStepIsHeld(t *testing.T) {
	a := newApp(t)
	controller, gateway := a.StartBehindGateway()
	a.Ingress("public")
	a.Route("main")
	a.Deploy(dynamic + scene.Canary(viaBoth, 50))
	a.DeleteRoute("main")
	a.Release("v2")
	a.AwaitCanaryWeight("public", 50)
	a.HeldAt(0)
	unchanged := a.GetIngress(publicCanary).ResourceVersion

	controller.Kill()
	answer := make(chan struct{})
	gateway.Fail(func(call lab.Call) int {
		if call.Resource == "endpointslices" {
			<-answer
		}
		return 0
	})
	a.StartController(lab.ControllerOptions{Server: gateway.URL})
	a.Passes()
	close(answer)
	a.Route("main")
	a.AwaitPause(1)
	assert.Equal(t, unchanged, a.GetIngress(publicCanary).ResourceVersion)
}
