package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

// pathsOf returns an Ingress's paths in the form "/api>canary".
func pathsOf(a *scene.App, name string) func() string {
	return func() string {
		var paths []string
		for _, rule := range a.GetIngress(name).Spec.Rules {
			for _, path := range rule.HTTP.Paths {
				paths = append(paths, path.Path+">"+path.Backend.Service.Name)
			}
		}
		return strings.Join(paths, " ")
	}
}

func under(entrance lab.Entrance, path string) lab.Entrance {
	entrance.URL += path
	return entrance
}

func TestRolloutsShareAnIngressAndSurviveItsRecreation(t *testing.T) {
	a := newApp(t)
	b := a.Sibling("site")
	paths := scene.Paths(scene.Path("/api", "stable"), scene.Path("/", "site-stable"))
	public := a.Ingress("public", paths)
	a.Start(scene.Canary(viaPublic, 20))
	b.Start(scene.Canary(viaPublic, 50))
	check := func() {
		scene.Becomes(a, "/api>canary", pathsOf(a, publicCanary))
		scene.Becomes(a, "/>site-canary", pathsOf(a, "site-public-canary"))
		a.Serves("v2", 20, under(public, "api"))
		a.Serves("v2", 50, public)
	}
	check()
	a.DeleteIngress("public")
	a.AwaitWarning("RoutingObjectMissing", `Ingress "public"`)
	a.Ingress("public", paths)
	check()
}

func TestRulesWithoutHTTPAndResourceBackendsAreSkipped(t *testing.T) {
	a := newApp(t)
	bucket := scene.Path("/static", "")
	bucket.Backend = networkingv1.IngressBackend{Resource: &corev1.TypedLocalObjectReference{APIGroup: ptr.To("example.com"), Kind: "Bucket", Name: "assets"}}
	a.Ingress("public", scene.Class("edge"), scene.Paths(bucket, scene.Path("/", "stable")), func(ing *networkingv1.Ingress) {
		ing.Spec.Rules = append([]networkingv1.IngressRule{{Host: a.Host("bare")}}, ing.Spec.Rules...)
	})
	a.Start(scene.Canary(viaPublic, 20))
	assert.Equal(t, "/>canary", pathsOf(a, publicCanary)())
	a.Finish()
}

func TestACanaryIsRepairedWhateverItsClass(t *testing.T) {
	a := newApp(t)
	a.Ingress("public", scene.Class("edge"))
	a.Start(scene.Canary(viaPublic, 20))
	a.DeleteIngress(publicCanary)
	a.AwaitCanaryWeight("public", 20)
	a.EditIngress(publicCanary, func(ing *networkingv1.Ingress) { ing.Annotations = nil })
	a.AwaitCanaryWeight("public", 20)
	a.EditIngress("public", scene.Paths(scene.Path("/", "stable"), scene.Path("/new", "stable")))
	scene.Becomes(a, "/>canary /new>canary", pathsOf(a, publicCanary))
}

func TestAnnotationsFollowTheSpecAndSpareOtherPeoples(t *testing.T) {
	a := newApp(t)
	a.Ingress("public", func(ing *networkingv1.Ingress) {
		ing.Labels = map[string]string{"app.kubernetes.io/instance": "shop"}
		ing.Annotations = map[string]string{
			nginxKey + "service-upstream": "false", nginxKey + "load-balance": "ewma",
			"cert-manager.io/cluster-issuer": "ca", "argocd.argoproj.io/tracking-id": "shop",
		}
	})
	with := func(annotations string) string {
		return scene.Canary("nginx: {stableIngress: public, "+annotations+"}", 20)
	}
	a.Start(with("additionalIngressAnnotations: {canary-by-header: X-Canary, example.com/team: a, load-balance: round_robin}, canaryIngressAnnotations: {note: 100%s}"))
	canary := a.GetIngress(publicCanary)
	delete(canary.Annotations, recordKey)
	assert.Empty(t, canary.Labels)
	assert.Equal(t, map[string]string{
		nginxKey + "canary": "true", nginxKey + "canary-weight": "20", nginxKey + "canary-by-header": "X-Canary",
		nginxKey + "service-upstream": "false", nginxKey + "load-balance": "round_robin", "example.com/team": "a", "note": "100%s",
		"external-dns.alpha.kubernetes.io/controller": "rollouts-edge", "external-dns.kubernetes.io/controller": "rollouts-edge",
	}, canary.Annotations)

	a.EditIngress(publicCanary, func(ing *networkingv1.Ingress) {
		ing.Labels, ing.Annotations["example.com/scanned"] = map[string]string{"cost-centre": "7"}, "yes"
	})
	version := a.GetIngress(publicCanary).ResourceVersion
	a.Passes()
	assert.Equal(t, version, a.GetIngress(publicCanary).ResourceVersion)

	a.Submit(with("annotationPrefix: nginx.ingress.kubernetes.io"))
	a.AwaitAnnotation(publicCanary, nginxKey+"canary-by-header", "")
	a.AwaitAnnotation(publicCanary, nginxKey+"load-balance", "ewma")
	a.EditIngress("public", func(ing *networkingv1.Ingress) { delete(ing.Annotations, nginxKey+"load-balance") })
	a.AwaitAnnotation(publicCanary, nginxKey+"load-balance", "")

	a.Submit(with("annotationPrefix: edge.example.com"))
	a.AwaitAnnotation(publicCanary, "edge.example.com/canary-weight", "20")
	canary = a.GetIngress(publicCanary)
	assert.NotContains(t, canary.Annotations, nginxKey+"canary-weight")
	assert.Equal(t, "yes", canary.Annotations["example.com/scanned"])
	assert.Equal(t, "7", canary.Labels["cost-centre"])
}

func TestCanariesGoWhenTheyAreNoLongerNamed(t *testing.T) {
	a := newApp(t)
	controller := a.StartController(lab.ControllerOptions{})
	stables := []string{"a", "b", "c"}
	for _, name := range stables {
		a.Ingress(name)
	}
	a.Start(scene.Canary("nginx: {stableIngresses: [a, b, c]}", 20))
	a.Submit(scene.Canary("nginx: {stableIngresses: [a, b]}", 20))
	scene.Becomes(a, append(stables, "web-a-canary", "web-b-canary"), a.IngressNames)

	for _, edit := range []struct {
		canary string
		left   []string
	}{
		{scene.Canary("nginx: {stableIngresses: [a]}", 20), append(stables, "web-a-canary")},
		{"steps: [{setWeight: 20}, {pause: {}}]", stables},
	} {
		controller.Kill()
		a.Submit(edit.canary)
		controller = a.StartController(lab.ControllerOptions{})
		scene.Becomes(a, edit.left, a.IngressNames)
	}

	a.Submit(scene.Canary("nginx: {stableIngresses: [a]}", 20))
	a.AwaitCanaryWeight("a", 20)
	a.Submit(scene.Canary("managedRoutes: [{name: qa}]", 20))
	scene.Becomes(a, stables, a.IngressNames)
}

func TestWithoutPermissionToDeleteALeftoverIsMadeHarmless(t *testing.T) {
	a := newApp(t)
	a.Install(true)
	a.StartController(lab.ControllerOptions{})
	byName := scene.Path("/", "stable")
	byName.Backend.Service.Port = networkingv1.ServiceBackendPort{Name: "http"}
	a.Ingress("same-port")
	a.Ingress("other-port", scene.Paths(byName))
	public := a.Ingress("public")
	a.Start(scene.Canary("nginx: {stableIngresses: [same-port, other-port, public]}", 20, 60))

	a.Submit(scene.Canary(viaPublic, 20, 60))
	a.AwaitWarning("CanaryIngressNotDeleted", "web-same-port-canary", "grant delete")
	a.AwaitCanaryWeight("other-port", 0)
	a.Promote(3)
	a.AwaitCanaryWeight("same-port", 60)
	a.Serves("v2", 60, public)

	a.DeleteIngress("same-port")
	scene.Becomes(a, "retired-canary.invalid", func() string { return a.GetIngress("web-same-port-canary").Spec.Rules[0].Host })

	a.Submit("steps: [{setWeight: 20}, {pause: {}}, {setWeight: 60}, {pause: {}}]")
	a.AwaitCanaryWeight("public", 0)
	a.AwaitCanaryWeight("same-port", 0)
}

func TestARestoredCanaryIsAdoptedAndAStrangerIsNot(t *testing.T) {
	a := newApp(t)
	a.Ingress("public")
	a.Ingress("second")
	a.Ingress(publicCanary, func(ing *networkingv1.Ingress) {
		ing.Annotations = map[string]string{nginxKey + "canary": "true", nginxKey + "canary-weight": "35"}
		ing.Spec.Rules = []networkingv1.IngressRule{scene.Rule(a.Host("public"), scene.Path("/", "canary"))}
	})
	a.Ingress("web-second-canary", scene.Paths(scene.Path("/", "billing")))
	restored, stranger := a.GetIngress(publicCanary), a.GetIngress("web-second-canary")

	a.Start(scene.Canary("nginx: {stableIngresses: [public, second]}", 20))
	adopted := a.GetIngress(publicCanary)
	assert.Equal(t, restored.UID, adopted.UID)
	assert.True(t, metav1.IsControlledBy(adopted, a.Rollout()))
	assert.Equal(t, "20", adopted.Annotations[nginxKey+"canary-weight"])
	assert.Equal(t, stranger.ResourceVersion, a.GetIngress("web-second-canary").ResourceVersion)
	a.Serves("v2", 20, shared.Ingress[lab.PublicClass].At("http://"+a.Host("second")+"/"))
}

func TestTheSecondOfTwoCollidingNamesIsHashed(t *testing.T) {
	app := newApp(t)
	first, second := app.Sibling("a-b"), app.Sibling("a")
	one, other := app.Ingress("c", scene.Paths(scene.Path("/", "a-b-stable"))), app.Ingress("b-c", scene.Paths(scene.Path("/", "a-stable")))
	first.Start(scene.Canary("nginx: {stableIngress: c}", 20))
	second.Start(scene.Canary("nginx: {stableIngress: b-c}", 50))
	app.Serves("v2", 20, one)
	app.Serves("v2", 50, other)
	names := app.IngressNames()
	require.Len(t, names, 4)
	assert.Equal(t, "/>a-b-canary", pathsOf(app, "a-b-c-canary")())

	first.Delete()
	scene.Becomes(app, 3, func() int { return len(app.IngressNames()) })
	second.Passes()
	assert.Regexp(t, `^a-b-c-[0-9a-f]{8}-canary$`, app.IngressNames()[0])
	assert.Subset(t, names, app.IngressNames())
}

func TestASmallMaxTrafficWeightIsScaledUp(t *testing.T) {
	a := newApp(t)
	public := a.Ingress("public")
	a.Start(scene.Canary(viaPublic+", maxTrafficWeight: 10", 5))
	a.AwaitCanaryWeight("public", 50)
	a.Serves("v2", 50, public)
}

func TestAnIngressOnTheCanaryServiceHoldsTheStep(t *testing.T) {
	a := newApp(t)
	a.Ingress("public")
	a.Ingress("preview", scene.Paths(scene.Path("/", "canary")))
	a.Deploy(scene.Canary(viaPublic, 20))
	a.Release("v2")
	a.AwaitWarning("CanaryServiceInUse", `"preview"`, "a Service of its own")
	a.HeldAt(0)
	a.DeleteIngress("preview")
	a.AwaitPause(1)
	assert.Equal(t, ptr.To(true), a.Rollout().Status.Canary.Weights.Verified)
}

func TestTheSelectorPicksIngressesAsTheyComeAndGo(t *testing.T) {
	a := newApp(t)
	labelled := func(ing *networkingv1.Ingress) { ing.Labels = map[string]string{"edge": "web"} }
	a.Ingress("one", labelled)
	a.Ingress("unrelated", labelled, scene.Paths(scene.Path("/", "billing")))
	a.Start(scene.Canary("nginx: {stableIngressSelector: {matchLabels: {edge: web}}}", 20, 60))
	a.Serves("v2", 20, a.Ingress("two", labelled))
	a.EditIngress("one", func(ing *networkingv1.Ingress) { ing.Labels = nil })
	scene.Becomes(a, []string{"one", "two", "unrelated", "web-two-canary"}, a.IngressNames)

	a.DeleteIngress("two")
	a.AwaitWarning("RoutingObjectMissing", "stableIngressSelector matches no Ingress")
	a.CLI("promote")
	a.HeldAt(2)
}

func TestNginxHazardsAreWarnedOfOnce(t *testing.T) {
	a := newApp(t)
	a.Ingress("public")
	a.Ingress("unlisted")
	a.Ingress("deaf", scene.Class("absent"))
	a.Start(scene.Canary("nginx: {stableIngresses: [public, deaf], additionalIngressAnnotations: {canary-by-cookie: 100%s@example.com}}", 20))
	a.Passes()
	for reason, says := range map[string]string{"UnlistedIngress": `"unlisted"`, "IngressClassIgnoresCanary": "no such IngressClass", "CanaryRuleIgnored": `"100%s@example.com"`} {
		a.AwaitWarning(reason, says)
		assert.Equal(t, 1, a.Events(reason), reason)
	}
}

func TestStableKeepsAnEndpointAtFullWeightUnderDynamicScale(t *testing.T) {
	a := newApp(t)
	_, gateway := a.StartBehindGateway()
	public := a.Ingress("public")
	a.Spec = "replicas: 4"
	strategy := "dynamicStableScale: true, " + scene.Canary(viaPublic, 100)
	a.Deploy(strategy)
	finish := a.UnderLoad(public)
	a.Release("v2")
	a.AwaitPause(1)
	a.AwaitPods("v1", 1)
	a.Serves("v2", 100, public)
	scene.Becomes(a, 5, func() int32 { return a.Rollout().Status.Replicas })
	assert.Zero(t, a.Rollout().Status.Canary.Weights.Stable.Weight)

	a.Passes()
	gateway.Drain()
	a.Passes()
	writes := 0
	for _, call := range gateway.Drain() {
		if call.Writes() && call.Resource != "events" {
			assert.Equal(t, lab.Call{Verb: "patch", Resource: "rollouts", Subresource: "status", Name: "web"}, call)
			writes++
		}
	}
	assert.Equal(t, 3, writes, "one for each generation that Passes makes")

	// A change of replicas takes another path through the engine.
	a.Spec = "replicas: 5"
	a.Submit(strategy)
	a.AwaitPods("v2", 5)
	a.Passes()
	assert.Zero(t, a.EngineEvents("ScalingReplicaSet", "from 1 to 0"))

	a.Finish()
	a.AwaitPods("v1", 0)
	a.AwaitCanaryWeight("public", 0)
	finish()
}
