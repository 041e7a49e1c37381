package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"github.com/argoproj/argo-rollouts/utils/conditions"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

// versions returns what gives every version of the Rollout from now until it is called.
func versions(a *scene.App) func() []*v1alpha1.Rollout {
	a.T.Helper()
	stream, err := shared.Argo.ArgoprojV1alpha1().Rollouts(a.Namespace).Watch(a.Ctx(), metav1.ListOptions{ResourceVersion: a.Rollout().ResourceVersion})
	require.NoError(a.T, err)
	done := make(chan []*v1alpha1.Rollout, 1)
	go func() {
		defer stream.Stop()
		var all []*v1alpha1.Rollout
		for event := range stream.ResultChan() {
			ro, ok := event.Object.(*v1alpha1.Rollout)
			if all = append(all, ro); !ok || ro.Labels["watched"] != "" {
				break
			}
		}
		done <- all
	}()
	return func() []*v1alpha1.Rollout {
		a.Patch(`{"metadata": {"labels": {"watched": "yes"}}}`)
		all := <-done
		require.NotEmpty(a.T, all[len(all)-1].Labels["watched"], "the watch ended early")
		return all
	}
}

func TestAHealthyReleaseNeverChangesTheCondition(t *testing.T) {
	a := newApp(t)
	a.Ingress("public")
	a.Route("main")
	a.Deploy(scene.Canary(viaBoth, 20, 60))
	a.AwaitRouted(corev1.ConditionTrue)
	first, since := a.Routed(), versions(a)
	a.Release("v2")
	a.AwaitPause(1)
	a.Promote(3)
	a.Finish()
	a.Release("v3")
	a.AwaitPause(1)
	a.CLI("abort")
	awaitNoWeight(a)
	a.Passes()
	for _, ro := range since() {
		require.Equal(t, &first, conditions.GetRolloutCondition(ro.Status, "TrafficRouted"))
		require.NotContains(t, ro.Status.Message, "held")
	}

	a.Submit("steps: [{setWeight: 20}, {pause: {}}]")
	scene.Becomes(a, v1alpha1.RolloutCondition{}, a.Routed)
}

func TestTheStatusNamesWhatIsMissingAtRestInAPauseAndInAStep(t *testing.T) {
	a := newApp(t)
	controller, gateway := a.StartBehindGateway()
	a.Route("main")
	a.Deploy(scene.Canary(viaMain, 20, 60, 80))
	a.DeleteRoute("main")
	a.AwaitRouted(corev1.ConditionFalse, "RoutingObjectMissing", `Route "main"`)
	a.Route("main")
	a.AwaitRouted(corev1.ConditionTrue)

	a.Release("v2")
	a.AwaitPause(1)
	a.DeleteRoute("main")
	a.AwaitRouted(corev1.ConditionFalse, `Route "main"`)
	scene.Becomes(a, false, func() bool { return *a.Rollout().Status.Canary.Weights.Verified })
	assert.Equal(t, "CanaryPauseStep", a.Rollout().Status.Message)

	a.CLI("promote")
	a.AwaitMessage("held", `Route "main"`)
	assert.Contains(t, a.CLI("get", "rollout"), `Route "main" does not exist`)
	a.HeldAt(2)

	// Neither the engine's passes nor a restart take the reason away, and nothing fights over it.
	missing, since := a.Routed(), versions(a)
	gateway.Drain()
	a.Passes()
	assert.Equal(t, 3, strings.Count(fmt.Sprint(gateway.Drain()), "{patch rollouts status"), "one for each generation that Passes makes")
	controller.Kill()
	a.StartController(lab.ControllerOptions{})
	a.Passes()
	for _, ro := range since() {
		require.Equal(t, &missing, conditions.GetRolloutCondition(ro.Status, "TrafficRouted"))
		require.Contains(t, ro.Status.Message, `Route "main"`)
		require.False(t, *ro.Status.Canary.Weights.Verified)
	}

	assert.Zero(t, a.Events("HeldStepSkipped"))
	a.Promote(3)
	a.AwaitWarning("HeldStepSkipped", "step 2", `Route "main"`)
	a.CLI("promote")
	a.AwaitMessage("held")
	a.Route("main")
	a.AwaitPause(5)
	a.AwaitRouted(corev1.ConditionTrue)
	assert.Equal(t, "CanaryPauseStep", a.Rollout().Status.Message)
	assert.Equal(t, 1, a.Events("HeldStepSkipped"))
}

func TestAnExperimentThatWasServedStaysSoAfterARestart(t *testing.T) {
	a := newApp(t)
	controller := a.StartController(lab.ControllerOptions{})
	a.Route("main")
	a.Deploy(withExperiment)
	a.Release("v2")
	running := awaitShares(a)
	awaitMeasuring(a)
	controller.Kill()
	a.Patch(`{"status": {"canary": {"weights": {"verified": false}}}}`, "status") // so that only the record can tell
	conclude(a, running)
	a.StartController(lab.ControllerOptions{})
	a.AwaitPause(1)
	assert.Zero(t, a.Events("ExperimentNotServed"))
}

func TestAFailedLookupOfAClassIsTriedAgain(t *testing.T) {
	a := newApp(t)
	a.Apply("apiVersion: networking.k8s.io/v1\nkind: IngressClass\nmetadata: {name: envoy}\nspec: {controller: projectcontour.io/contour}")
	gateway, err := shared.NewGateway(shared.Config.Host)
	require.NoError(t, err)
	var down atomic.Bool
	down.Store(true)
	gateway.Fail(func(call lab.Call) int {
		if call.Resource == "ingressclasses" && down.Load() {
			return http.StatusServiceUnavailable
		}
		return 0
	})
	a.Apply(fmt.Sprintf("apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRoleBinding\nmetadata: {name: %[1]s}\n"+
		"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: argo-rollouts}\nsubjects: [{kind: ServiceAccount, name: argo-rollouts, namespace: %[1]s}]", a.Namespace))
	a.StartController(lab.ControllerOptions{Server: gateway.URL})
	a.Ingress("public", scene.Class("envoy"))
	a.Start(scene.Canary(viaPublic, 20))
	require.Zero(t, a.Events("IngressClassIgnoresCanary"))
	down.Store(false)
	a.AwaitWarning("IngressClassIgnoresCanary", "projectcontour.io")
}

func TestTheEngineOverwritesAMessageThatIsNotItsOwn(t *testing.T) {
	a := newApp(t)
	a.StartController(lab.ControllerOptions{Program: lab.StockController})
	a.Start("steps: [{setWeight: 50}, {pause: {}}]")
	a.Patch(`{"status": {"message": "CanaryPauseStep; traffic held: for a reason"}}`, "status")
	scene.Becomes(a, "CanaryPauseStep", func() string { return a.Rollout().Status.Message })
}
