package e2e

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

// steering is all that decides where the namespace's requests go.
func steering(a *scene.App) map[string]string {
	out := map[string]string{"stable": selectorOf(a, "stable"), "canary": selectorOf(a, "canary")}
	for _, ing := range a.Ingresses() {
		out[string(ing.UID)] = ing.Annotations[nginxKey+"canary-weight"] + ing.Annotations[nginxKey+"canary-by-header"] + ing.Spec.String()
	}
	// A Route's generation counts each change of its backends, even one that is undone.
	for _, route := range a.Routes() {
		out[string(route.UID)] = fmt.Sprint(route.Generation, scene.Split(&route))
	}
	httpRoutes, err := a.GatewayRoutes("HTTPRoute").List(a.Ctx(), metav1.ListOptions{})
	require.NoError(a.T, err)
	for _, route := range httpRoutes.Items {
		out[string(route.GetUID())] = fmt.Sprint(route.GetGeneration())
	}
	return out
}

var versionLabels = regexp.MustCompile(`(version=)"[^"]*"`)

// ourSeries returns the type of each of our metrics, and the name and labels of each series.
func ourSeries(a *scene.App, controller *lab.Controller) []string {
	page, err := controller.Metrics(a.Ctx())
	require.NoError(a.T, err)
	return regexp.MustCompile(`(?m)^(# TYPE rollouts_edge_.*|rollouts_edge_\S+)`).FindAllString(versionLabels.ReplaceAllString(page, "$1"), -1)
}

func TestASwapOfControllersInMidCanaryChangesNoTraffic(t *testing.T) {
	t.Parallel()
	const nginx = "nginx: {stableIngresses: [public, internal], additionalIngressAnnotations: {canary-by-header: X-Canary}}"
	for name, row := range map[string]struct{ from, to, routing string }{
		"from stock":            {lab.StockController, lab.OurController, nginx},
		"to stock":              {lab.OurController, lab.StockController, nginx},
		"from the last release": {lab.ReleasedController, lab.OurController, nginx + ", openshift: {routes: [main], ingresses: [shop]}, " + viaWeb},
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t)
			if row.from == lab.ReleasedController {
				scene.NeedsLastRelease(t, shared.Root)
			}
			first := a.StartController(lab.ControllerOptions{Program: row.from})
			entrances := []lab.Entrance{a.Ingress("public"), a.Ingress("internal", scene.Class(lab.InternalClass))}
			main, web := a.Route("main"), a.HTTPRoute("web", scene.ToStable)
			awaitHTTPRouteRestored := web.Remember()
			declared := a.Declared("main")
			if row.routing != nginx {
				entrances = append(entrances, main, web.Entrance, a.Ingress("shop", scene.Class(lab.OpenShiftClass)))
				scene.Becomes(a, 2, func() int { return len(a.Routes()) })
			}
			a.Start(scene.Canary(row.routing, 20, 60))
			a.Serves("v2", 20, entrances...)
			if row.routing != nginx {
				scene.Becomes(a, 3, func() int { return len(a.Routes()) })
			}
			before, finish := steering(a), a.UnderLoad(entrances...)
			canary := metav1.ListOptions{ResourceVersion: a.GetIngress(publicCanary).ResourceVersion, FieldSelector: "metadata.name=" + publicCanary}
			changes, err := shared.Kube.NetworkingV1().Ingresses(a.Namespace).Watch(a.Ctx(), canary)
			require.NoError(t, err)
			defer changes.Stop()

			released := ourSeries(a, first)
			first.Kill()
			second := a.StartController(lab.ControllerOptions{Program: row.to})
			a.Passes()
			if row.from == lab.ReleasedController {
				require.NotEmpty(t, released)
				assert.Subset(t, ourSeries(a, second), released)
			}
			assert.Equal(t, before, steering(a))
			a.AwaitPause(1)
			a.Serves("v2", 20, entrances...)

			a.Promote(3)
			for change := range changes.ResultChan() {
				ing, ok := change.Object.(*networkingv1.Ingress)
				require.True(t, ok)
				if weight := ing.Annotations[nginxKey+"canary-weight"]; weight != "20" {
					require.Equal(t, "60", weight, "the weight moved before the next step")
					break
				}
			}
			a.Serves("v2", 60, entrances...)
			finish()
			a.Finish()
			a.AwaitCanaryWeight("public", 0)
			a.AwaitRestored("main", declared)
			awaitHTTPRouteRestored()
			a.Serves("v2", 100, entrances...)
		})
	}
}

// The two plugins are stand-ins here: the test writes what they would.
func TestASwapFromStockAndItsPluginsChangesNoTraffic(t *testing.T) {
	a := newApp(t)
	listPlugins(a, fmt.Sprintf(`{name: argoproj-labs/openshift, location: "file://%[1]s"}, {name: argoproj-labs/gatewayAPI, location: "file://%[1]s"}`, executable(a)))
	stock := a.StartController(lab.ControllerOptions{Program: lab.StockController})
	web := a.HTTPRoute("web", "{backendRefs: [{name: stable, port: 80, weight: 100}, {name: canary, port: 80, weight: 0}]}")
	entrances := []lab.Entrance{a.Ingress("public"), a.Route("main"), web.Entrance}
	a.Start(scene.Canary(viaPublic+", plugins: {argoproj-labs/openshift: {routes: [main]}, argoproj-labs/gatewayAPI: {httpRoute: web}}", 20, 60))
	a.EditRoute("main", scene.Backends(scene.Backend("stable", 80), scene.Backend("canary", 20)))
	web.Labels = "rollouts.argoproj.io/gatewayapi-canary: in-progress"
	web.Declare("{backendRefs: [{name: stable, port: 80, weight: 80}, {name: canary, port: 80, weight: 20}]}")
	a.Serves("v2", 20, entrances...)
	before, finish := steering(a), a.UnderLoad(entrances...)

	stock.Kill()
	listPlugins(a, "")
	a.StartController(lab.ControllerOptions{})
	a.AwaitRouted(corev1.ConditionTrue)
	a.Passes()
	assert.Equal(t, before, steering(a))
	a.Promote(3)
	a.Serves("v2", 60, entrances...)
	finish()
	a.Finish()
	a.AwaitSplit("main", "stable/100")
	web.AwaitSplit("stable/100 canary/0")
}

// CHANGELOG.md gives this step for a template that an early build left out of normal form.
func TestRemovingTheRevisionAnnotationNormalisesAStoredTemplate(t *testing.T) {
	a := newApp(t)
	a.Ingress("public")
	a.Deploy(scene.Canary(viaPublic, 20))
	a.Patch(`{"spec": {"template": {"spec": {"containers": [{"name": "web", "image": "web:v1", "ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}]}]}}}}`)
	a.Passes()
	require.Empty(t, storedResources(a))
	before := a.Rollout()

	_, err := shared.Run(a.Ctx(), "kubectl", "annotate", "rollouts", "--all", "--namespace", a.Namespace, "rollout.argoproj.io/revision-")
	require.NoError(t, err)
	scene.Becomes(a, "{}", func() string { return storedResources(a) })
	a.AwaitHealthy()
	assert.Equal(t, before.Annotations, a.Rollout().Annotations)
	assert.Equal(t, before.Status.CurrentPodHash, a.Rollout().Status.CurrentPodHash)
}
