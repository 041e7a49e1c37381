package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	experimentutil "github.com/argoproj/argo-rollouts/utils/experiment"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

// withExperiment has no duration, so that a test says when the experiment ends.
const withExperiment = "trafficRouting: {" + viaMain + "}, steps: [" +
	"{experiment: {templates: [{name: old, specRef: stable, weight: 10}, {name: new, specRef: canary, weight: 10}]}}, {pause: {}}]"

func awaitExperiment(a *scene.App) (running *v1alpha1.Experiment) {
	a.T.Helper()
	a.Await(func() (err error) {
		running, err = shared.Argo.ArgoprojV1alpha1().Experiments(a.Namespace).Get(a.Ctx(), a.Rollout().Status.Canary.CurrentExperiment, metav1.GetOptions{})
		if err == nil && running.Status.Phase != v1alpha1.AnalysisPhaseRunning {
			err = fmt.Errorf("experiment %s is %s", running.Name, running.Status.Phase)
		}
		return err
	})
	return running
}

// awaitShares waits until the running experiment has its shares of the Route, and the controller has made a few more passes.
func awaitShares(a *scene.App) *v1alpha1.Experiment {
	a.T.Helper()
	running := awaitExperiment(a)
	a.AwaitSplit("main", fmt.Sprintf("stable/80 %[1]s-old/10 %[1]s-new/10", running.Name))
	a.Passes()
	return running
}

// awaitMeasuring waits until the running experiment's duration and analyses have started.
func awaitMeasuring(a *scene.App) {
	a.T.Helper()
	scene.Becomes(a, true, func() bool { return awaitExperiment(a).Status.AvailableAt != nil })
}

// conclude ends an experiment as Successful.
func conclude(a *scene.App, running *v1alpha1.Experiment) {
	a.T.Helper()
	require.NoError(a.T, experimentutil.Terminate(shared.Argo.ArgoprojV1alpha1().Experiments(a.Namespace), running.Name))
}

func TestAnExperimentTakesItsShares(t *testing.T) {
	a := newApp(t)
	main := a.Route("main")
	declared := a.Declared("main")
	a.Deploy(withExperiment)
	a.Release("v2")
	awaitShares(a)
	a.Serves("v2", 10, main)
	a.CLI("abort")
	a.AwaitRestored("main", declared)
}

func TestAnExperimentTakesItsSharesWhenItsStatusHasLostTheServices(t *testing.T) {
	a := newApp(t)
	_, gateway := a.StartBehindGateway()
	main := a.Route("main")
	a.Deploy(withExperiment)
	var justCreated atomic.Bool
	gateway.Fail(func(call lab.Call) int {
		if call.Verb == "create" && call.Resource == "services" {
			justCreated.Store(true)
		}
		if call.Verb == "patch" && call.Resource == "experiments" && justCreated.Swap(false) {
			return http.StatusInternalServerError
		}
		return 0
	})
	a.Release("v2")
	running := awaitShares(a)
	a.Serves("v2", 10, main)
	require.Len(t, running.Status.TemplateStatuses, 2)
	for _, template := range running.Status.TemplateStatuses {
		assert.Empty(t, template.ServiceName, "the engine now keeps the name, so that part of view.Experiment can go")
	}
	conclude(a, running)
	a.AwaitPause(1)
}

func TestAnExperimentThatGotNoTrafficDoesNotPass(t *testing.T) {
	a := newApp(t)
	a.Route("main")
	a.Deploy(withExperiment)
	a.DeleteRoute("main")
	a.AwaitWarning("RoutingObjectMissing", `"main"`)
	a.Release("v2")
	unserved := awaitExperiment(a)
	conclude(a, unserved)
	scene.Becomes(a, v1alpha1.RolloutPhasePaused, func() v1alpha1.RolloutPhase { return a.State().Phase })
	require.Zero(t, a.State().Step)
	assert.Equal(t, string(v1alpha1.PauseReasonInconclusiveExperiment), a.Rollout().Status.Message)
	a.AwaitWarning("ExperimentNotServed", unserved.Name, "promote")

	a.Route("main")
	a.CLI("promote")
	conclude(a, awaitShares(a))
	a.AwaitPause(1)
}

func TestAnExperimentsSharesEndWithItWhileStableIsShort(t *testing.T) {
	a := newApp(t)
	a.Route("main")
	declared := a.Declared("main")
	a.Spec = "replicas: 4"
	a.Deploy("trafficRouting: {" + viaMain + "}, steps: [{experiment: {templates: [{name: new, specRef: canary, weight: 10}]}}, {pause: {}}]")
	a.Release("v2")
	running := awaitExperiment(a)
	a.AwaitSplit("main", "stable/90 "+running.Name+"-new/10")
	a.LimitReady("v1", 3, 3)
	conclude(a, running)
	a.AwaitPause(1)
	a.AwaitRestored("main", declared)
	assert.Empty(t, a.Rollout().Status.Canary.Weights.Additional)
}

func TestAnExperimentIsMeasuredOnlyOnceItHasItsWeights(t *testing.T) {
	a := newApp(t)
	a.Route("main")
	a.Deploy(strings.Replace(withExperiment, "{templates:", "{duration: 1s, templates:", 1))
	webhook := a.Webhook(lab.On("routes", lab.Verdict{Refusal: "frozen"}))
	a.Release("v2")
	a.AwaitMessage("traffic held", "frozen")
	a.Passes()
	require.Nil(t, awaitExperiment(a).Status.AvailableAt)
	webhook.Set(nil)
	a.AwaitPause(1)
	assert.Zero(t, a.Events("ExperimentNotServed"))
}

func TestAnExperimentThatHadItsWeightsForAMomentDoesNotPass(t *testing.T) {
	a := newApp(t)
	controller := a.StartController(lab.ControllerOptions{})
	a.Route("main")
	a.Deploy(withExperiment)
	a.Release("v2")
	running := awaitShares(a)
	awaitMeasuring(a)
	webhook := a.Webhook(func(request *admissionv1.AdmissionRequest) lab.Verdict {
		if strings.Contains(request.UserInfo.Username, "argo-rollouts") {
			return lab.Verdict{Refusal: "frozen"}
		}
		return lab.Verdict{}
	})
	a.EditRoute("main", scene.Backends(backend("stable", 100)))
	scene.Becomes(a, `{"version":1,"served":false}`, func() string { return awaitExperiment(a).Annotations[recordKey] })
	webhook.Set(nil)
	awaitShares(a)

	controller.Kill()
	conclude(a, running)
	a.StartController(lab.ControllerOptions{})
	a.AwaitWarning("ExperimentNotServed", running.Name)
	a.AwaitPause(0)
}
