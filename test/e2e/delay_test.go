package e2e

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	routev1 "github.com/openshift/api/route/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

// These tests are about what could keep an abort from taking the traffic back.

func TestNoObjectWaitsForOneWhoseWriteHangs(t *testing.T) {
	a := newApp(t)
	// With one write at a time, the one that hangs must give way too.
	a.StartController(lab.ControllerOptions{Args: []string{"--routing-concurrency=1"}})
	a.Ingress("public")
	a.Route("hung")
	a.Route("main")
	a.Start(scene.Canary(viaPublic+", openshift: {routes: [hung, main]}", 20, 40))
	var asked atomic.Int32
	webhook := a.Webhook(func(request *admissionv1.AdmissionRequest) lab.Verdict {
		if request.Name == "hung" {
			asked.Add(1)
		}
		return lab.Verdict{Hang: request.Name == "hung"}
	})
	a.CLI("promote")
	a.AwaitSplit("main", "stable/60 canary/40")
	a.EditRoute("main", scene.Backends(backend("stable", 60)))
	a.AwaitSplit("main", "stable/60 canary/40")
	a.CLI("abort")
	awaitNoWeight(a)
	assert.EqualValues(t, 1, asked.Load(), "the others moved only once the first write had timed out")
	assert.False(t, *a.Rollout().Status.Canary.Weights.Verified)

	a.AwaitRouted(corev1.ConditionFalse, `Route "hung"`)
	webhook.Set(nil)
	a.AwaitSplit("hung", "stable/100")
	a.AwaitRouted(corev1.ConditionTrue)
}

func TestACanaryThatAdmissionKeepsWeightedIsDeletedOnAbort(t *testing.T) {
	t.Parallel()
	for name, verdict := range map[string]lab.Verdict{
		"refused":   {Refusal: "frozen"},
		"rewritten": {Patch: `[{"op": "add", "path": "/metadata/annotations/nginx.ingress.kubernetes.io~1canary-weight", "value": "20"}]`},
		"hanging":   {Hang: true},
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t)
			public := a.Ingress("public")
			a.Start(scene.Canary(viaPublic, 20))
			webhook := a.Webhook(lab.On("ingresses", verdict))
			a.CLI("abort")
			scene.Becomes(a, []string{"public"}, a.IngressNames)
			a.AwaitRouted(corev1.ConditionTrue)
			a.Serves("v1", 100, public)

			webhook.Set(nil)
			a.CLI("retry", "rollout")
			a.AwaitPause(1)
			a.Serves("v2", 20, public)
		})
	}
}

func TestAnAbortUnderAnInvalidSpecEndsWhenStableRecovers(t *testing.T) {
	t.Parallel()
	for name, option := range map[string]string{"at full size": "", "under dynamicStableScale": "dynamicStableScale: true, "} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t)
			a.Ingress("public")
			a.Route("main")
			a.Start(option + scene.Canary(viaBoth, 20))
			a.LimitReady("v1", 0, 1)
			a.Submit(option + scene.Canary(viaPublic+", openshift: {routes: [main], typo: true}", 20))
			a.AwaitInvalid("typo")
			a.CLI("abort")
			a.AwaitRouted(corev1.ConditionUnknown, "InvalidSpec")
			a.Passes()
			require.Equal(t, "20", writtenWeight(a))
			shared.Kubelet.LimitReady(a.Namespace, "v1", lab.NoLimit)
			awaitNoWeight(a)
			assert.False(t, *a.Rollout().Status.Canary.Weights.Verified, "the engine has left 20 in the status")
		})
	}
}

func TestABackgroundAnalysisAbortsWhileAStepIsHeld(t *testing.T) {
	t.Parallel()
	for name, last := range map[string]string{"a header step": ", " + headerStep("exact: insider"), "a step at full weight": ", {setWeight: 100}", "the promotion": ""} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t)
			box := newInbox(t, true)
			a.Apply(box.template("interval: 1s"))
			a.Ingress("public")
			a.Ingress("gone", scene.Class("edge"))
			a.Start("analysis: {templates: [{templateName: ask}]}, trafficRouting: {nginx: {stableIngresses: [public, gone]}, managedRoutes: [{name: qa}]}, " +
				"steps: [{setWeight: 20}, {pause: {}}" + last + "]")
			a.DeleteIngress("gone")
			a.AwaitWarning("RoutingObjectMissing", `"gone"`)
			a.CLI("promote")
			a.AwaitMessage("held", `Ingress "gone"`)
			a.HeldAt(2)
			box.fails.Store(true)
			scene.Becomes(a, true, func() bool { return a.Rollout().Status.Abort })
			a.AwaitCanaryWeight("public", 0)
		})
	}
}

func TestAPausedRolloutThatIsResizedIsStillSteered(t *testing.T) {
	onBoth(t, func(a *scene.App, stock bool) {
		a.Start(scene.Canary(viaPublic, 20))
		a.CLI("pause")
		a.Patch(`{"spec": {"replicas": 5}}`)
		a.Passes()
		a.DeleteIngress(publicCanary)
		if stock {
			a.Passes()
			assert.Empty(a.T, writtenWeight(a))
			return
		}
		a.AwaitCanaryWeight("public", 20)
		a.CLI("abort")
		a.AwaitCanaryWeight("public", 0)
		scene.Becomes(a, selectorOf(a, "stable"), func() string { return selectorOf(a, "canary") })
		scene.Becomes(a, 0, a.Weight)
		a.AwaitPods("v1", 2)
		a.Patch(`{"spec": {"paused": false}}`)
		a.AwaitPods("v1", 5)
	})
}

func TestALeaderThatHasLostItsLeaseWritesNothingMore(t *testing.T) {
	a := newApp(t)
	deposed, gateway := a.StartBehindGateway(append(slices.Clone(scene.Electing), "--routing-concurrency=1")...)
	routes := scene.Many("route", 20, func(name string) { a.Route(name) })
	a.Start(scene.Canary("openshift: {routes: ["+routes+"]}", 20, 60))
	a.StartController(lab.ControllerOptions{Args: scene.Electing})

	// The leader freezes in a step, with a write on its way and the others queued.
	var frozen, thawed atomic.Bool
	thaws, resume := make(chan func(), 1), make(chan struct{})
	gateway.Fail(func(call lab.Call) int {
		if call.Resource == "routes" && call.Writes() && !frozen.Swap(true) {
			thaws <- deposed.Freeze()
			<-resume
		}
		if call.Resource == "leases" && thawed.Load() {
			return 500
		}
		return 0
	})
	a.CLI("promote")
	scene.Becomes(a, 1, func() int { return len(thaws) })
	a.AwaitPause(3)
	a.CLI("abort")
	unsplit := func() (count int) {
		for _, route := range a.Routes() {
			if scene.Split(&route) == "stable/100" {
				count++
			}
		}
		return count
	}
	scene.Becomes(a, 20, unsplit)

	gateway.Drain()
	thawed.Store(true)
	close(resume)
	(<-thaws)()
	scene.Becomes(a, true, deposed.Exited)
	assert.NotContains(t, fmt.Sprint(gateway.Drain()), "{patch routes")
	assert.Equal(t, 20, unsplit())
}

func TestAnAbortTakesTheShareOffARouteWhoseRecordIsDamaged(t *testing.T) {
	a := newApp(t)
	a.Route("main", scene.Backends(backend("stable", 90), backend("legacy", 10)))
	a.Route("newer")
	a.Ingress("shop", scene.Class(lab.OpenShiftClass))
	a.Start(scene.Canary("openshift: {routes: [main, newer], ingresses: [shop]}", 20))
	for _, route := range a.Routes() {
		if _, borrowed := route.Annotations[recordKey]; borrowed {
			a.EditRoute(route.Name, func(route *routev1.Route) {
				route.Annotations[recordKey] = map[bool]string{true: `{"version": 2}`, false: `{"version": 1, "decl`}[route.Name == "newer"]
			})
		}
	}
	a.AwaitRouted(corev1.ConditionFalse, `"main"`, "unreadable")
	a.CLI("abort")
	a.AwaitSplit("main", "stable/90 legacy/10")
	a.AwaitWarning("RouteRecordDamaged", `"main"`)
	assert.NotContains(t, a.GetRoute("main").Annotations, recordKey)
	scene.Becomes(a, []string{"stable/100", "stable/100", "stable/90 legacy/10"}, func() (splits []string) {
		for _, route := range a.Routes() {
			splits = append(splits, scene.Split(&route))
		}
		return slices.Sorted(slices.Values(splits))
	})
	a.AwaitRouted(corev1.ConditionFalse, `"newer"`, "newer controller")
	assert.JSONEq(t, `{"version": 2}`, a.GetRoute("newer").Annotations[recordKey])
}

func TestNoWeightStaysAfterADeletionThatOrphans(t *testing.T) {
	t.Parallel()
	for name, whileDown := range map[string]bool{"live": false, "while down": true} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t)
			controller := a.StartController(lab.ControllerOptions{})
			a.Ingress("public")
			a.Route("main")
			a.Start(scene.Canary("nginx: {stableIngress: public, additionalIngressAnnotations: {canary-by-header: X-Canary}}, "+viaMain, 20))
			if whileDown {
				controller.Kill()
			}
			orphan := metav1.DeleteOptions{PropagationPolicy: ptr.To(metav1.DeletePropagationOrphan)}
			require.NoError(t, shared.Argo.ArgoprojV1alpha1().Rollouts(a.Namespace).Delete(a.Ctx(), a.Name, orphan))
			scene.Becomes(a, &v1alpha1.Rollout{}, a.Rollout)
			if whileDown {
				a.StartController(lab.ControllerOptions{})
			}
			awaitNoWeight(a)
			assert.NotContains(t, a.GetIngress(publicCanary).Annotations, nginxKey+"canary-by-header")
		})
	}
}
