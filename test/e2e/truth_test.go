package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

func TestAnInvalidRolloutIsNeverSaidToBeRouted(t *testing.T) {
	a := newApp(t)
	a.Route("main")
	a.Submit("trafficRouting: {" + viaMain + "}, steps: [{setWeight: 101}]")
	a.AwaitRouted(corev1.ConditionUnknown, "InvalidSpec")
}

func TestAnAbortUnderAnInvalidSpecUnsplitsARouteThatThePluginLeft(t *testing.T) {
	a := newApp(t)
	controller := a.StartController(lab.ControllerOptions{})
	a.Route("main")
	a.Start(scene.Canary(viaMain, 20))
	controller.Kill()
	a.DeleteRoute("main")
	main := a.Route("main", scene.Backends(backend("stable", 80), backend("canary", 20)))
	a.Submit(scene.Canary("openshift: {routes: [main, Not A Name]}", 20))
	a.StartController(lab.ControllerOptions{})
	a.AwaitInvalid("Not A Name")
	a.Serves("v2", 20, main)
	a.CLI("abort")
	a.AwaitSplit("main", "stable/100")
	a.AwaitRouted(corev1.ConditionUnknown, "InvalidSpec")
}

func TestARefusedHandBackIsInTheCondition(t *testing.T) {
	t.Parallel()
	for name, next := range map[string]string{"another router stays": scene.Canary(viaPublic, 20), "none stays": "steps: [{setWeight: 20}, {pause: {}}]"} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t)
			a.Ingress("public")
			a.Route("main")
			declared := a.Declared("main")
			a.Start(scene.Canary(viaBoth, 20))
			webhook := a.Webhook(lab.On("routes", lab.Verdict{Refusal: "frozen"}))
			a.Submit(next)
			a.AwaitRouted(corev1.ConditionFalse, `Route "main"`, "frozen")
			webhook.Set(nil)
			a.AwaitRestored("main", declared)
			scene.Becomes(a, false, func() bool { return a.Routed().Status == corev1.ConditionFalse })
		})
	}
}

func TestRoutesThatCannotBeListedYetMakeNoSpecInvalid(t *testing.T) {
	a := newApp(t)
	_, gateway := a.StartBehindGateway()
	gateway.Fail(func(call lab.Call) int {
		if call.Resource == "routes" && call.Verb == "list" {
			return http.StatusServiceUnavailable
		}
		return 0
	})
	a.Route("main")
	a.Deploy(scene.Canary(viaMain, 20))
	a.AwaitRouted(corev1.ConditionFalse, "RouteAPIUnavailable")
	gateway.Fail(nil)
	a.AwaitRouted(corev1.ConditionTrue)
}

func TestANewImageReplacesNoGeneratedRoute(t *testing.T) {
	a := newApp(t)
	shop := a.Ingress("shop", scene.Class(lab.OpenShiftClass))
	a.Start(scene.Canary(viaShop, 20))
	names := func() (all []string) {
		for _, route := range a.Routes() {
			all = append(all, route.Name)
		}
		return all
	}
	scene.Becomes(a, 2, func() int { return len(names()) })
	before := names()
	shared.Kubelet.LimitReady(a.Namespace, "v3", 0)
	a.Release("v3")
	a.Serves("v1", 100, shop)
	a.Passes()
	shared.Kubelet.LimitReady(a.Namespace, "v3", lab.NoLimit)
	a.AwaitPause(1)
	a.Serves("v3", 20, shop)
	assert.Equal(t, before, names())
	assert.Zero(t, a.Events("RouteNotAdmitted"))
}

func TestAHeaderStepIsHeldOnANamedRule(t *testing.T) {
	a := newApp(t)
	web := a.HTTPRoute("web", "{name: admin, backendRefs: [{name: stable, port: 80}]}")
	a.Deploy("trafficRouting: {" + viaWeb + ", managedRoutes: [{name: qa}]}, steps: [{setCanaryScale: {replicas: 1}}, " + headerStep("exact: insider") + "]")
	a.Release("v2")
	a.AwaitMessage("traffic held", `rule "admin"`, "copy-named-rules")
	a.Serves("v2", 0, web.With("X-User", "insider"))
	web.Edit(`[{"op": "add", "path": "/metadata/annotations", "value": {"rollouts-edge.github.io/copy-named-rules": "true"}}]`)
	a.AwaitPause(2)
	a.Serves("v2", 100, web.With("X-User", "insider"))
}

func TestARecordOfRolloutsThatDoNotExistCostsFewCalls(t *testing.T) {
	const names = 40
	a := newApp(t)
	_, gateway := a.StartBehindGateway()
	web := a.HTTPRoute("web", scene.ToStable)
	a.Deploy(scene.Canary(viaWeb, 20))
	a.AwaitRouted(corev1.ConditionTrue)
	awaitRestored := web.Remember()
	var loans []string
	for i := range names {
		loans = append(loans, fmt.Sprintf(`"gone-%d":{"instance":%q}`, i, a.Instance))
	}
	gateway.Drain()
	web.Edit(fmt.Sprintf(`[{"op": "add", "path": "/metadata/annotations", "value": {%q: %q}}]`, recordKey, `{"version":1,"rollouts":{`+strings.Join(loans, ",")+`}}`))
	awaitRestored()
	calls := gateway.Drain()
	t.Logf("%d calls for %d names", len(calls), names)
	assert.LessOrEqual(t, len(calls), 3*names)
}

func TestAnAbsentAPIIsNotAskedForOnceItsRolloutIsGone(t *testing.T) {
	a := newApp(t)
	gateway, err := shared.NewGateway(shared.Config.Host)
	require.NoError(t, err)
	isRoutes := func(call lab.Call) bool { return strings.HasSuffix(call.Resource, "routes") }
	gateway.Fail(func(call lab.Call) int {
		if isRoutes(call) {
			return http.StatusNotFound
		}
		return 0
	})
	a.StartController(lab.ControllerOptions{Server: gateway.URL})
	a.Submit(scene.Canary(viaMain+", "+viaWeb, 20))
	a.AwaitInvalid("does not serve")
	a.Delete()
	// A watch that is still wanted is tried every 3 seconds.
	quietSince := time.Now()
	scene.Becomes(a, true, func() bool {
		if slices.ContainsFunc(gateway.Drain(), isRoutes) {
			quietSince = time.Now()
		}
		return time.Since(quietSince) > 4*time.Second
	})
}
