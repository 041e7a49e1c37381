package e2e

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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
	return out
}

// ourSeries returns the type of each of our metrics, and the name and labels of each series.
func ourSeries(a *scene.App, controller *lab.Controller) []string {
	page, err := controller.Metrics(a.Ctx())
	require.NoError(a.T, err)
	return regexp.MustCompile(`(?m)^(# TYPE rollouts_edge_.*|rollouts_edge_\S+)`).FindAllString(page, -1)
}

func TestASwapOfControllersInMidCanaryChangesNoTraffic(t *testing.T) {
	t.Parallel()
	const nginx = "nginx: {stableIngresses: [public, internal], additionalIngressAnnotations: {canary-by-header: X-Canary}}"
	for name, row := range map[string]struct{ from, to, routing string }{
		"from stock":            {lab.StockController, lab.OurController, nginx},
		"to stock":              {lab.OurController, lab.StockController, nginx},
		"from the last release": {lab.ReleasedController, lab.OurController, nginx + ", openshift: {routes: [main], ingresses: [shop]}"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t)
			if row.from == lab.ReleasedController {
				scene.NeedsLastRelease(t, shared.Root)
			}
			first := a.StartController(lab.ControllerOptions{Program: row.from})
			entrances := []lab.Entrance{a.Ingress("public"), a.Ingress("internal", scene.Class(lab.InternalClass))}
			main := a.Route("main")
			declared := a.Declared("main")
			if row.routing != nginx {
				entrances = append(entrances, main, a.Ingress("shop", scene.Class(lab.OpenShiftClass)))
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
			a.Serves("v2", 100, entrances...)
		})
	}
}

// The install page gives this step for a template that the last release left out of normal form.
func TestRemovingTheRevisionAnnotationNormalisesAStoredTemplate(t *testing.T) {
	scene.NeedsLastRelease(t, shared.Root)
	a := newApp(t)
	first := a.StartController(lab.ControllerOptions{Program: lab.ReleasedController})
	a.Ingress("public")
	a.Deploy(scene.Canary(viaPublic, 20))
	first.Kill()
	require.Empty(t, storedResources(a))
	before := a.Rollout()

	a.StartController(lab.ControllerOptions{})
	_, err := shared.Run(a.Ctx(), "kubectl", "annotate", "rollouts", "--all", "--namespace", a.Namespace, "rollout.argoproj.io/revision-")
	require.NoError(t, err)
	scene.Becomes(a, "{}", func() string { return storedResources(a) })
	a.AwaitHealthy()
	assert.Equal(t, before.Annotations, a.Rollout().Annotations)
	assert.Equal(t, before.Status.CurrentPodHash, a.Rollout().Status.CurrentPodHash)
}
