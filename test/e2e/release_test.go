package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

func secure(entrance lab.Entrance) lab.Entrance {
	entrance.URL = strings.Replace(entrance.URL, "http:", "https:", 1)
	return entrance
}

func TestOneRolloutMovesEveryEntryPoint(t *testing.T) {
	a := newApp(t)
	_, err := shared.IssueCertificate(a.Ctx(), a.Namespace, "tls", a.Host("public"), a.Host("internal"))
	require.NoError(t, err)
	withTLS := func(ing *networkingv1.Ingress) {
		ing.Annotations[nginxKey+"ssl-redirect"] = "false"
		ing.Spec.TLS = []networkingv1.IngressTLS{{Hosts: []string{a.Host(ing.Name)}, SecretName: "tls"}, {Hosts: []string{"other." + a.Host(ing.Name)}, SecretName: "tls"}}
	}
	byName := scene.Path("/", "stable")
	byName.PathType, byName.Backend.Service.Port = ptr.To(networkingv1.PathTypeImplementationSpecific), networkingv1.ServiceBackendPort{Name: "http"}
	public, internal := a.Ingress("public", withTLS), a.Ingress("internal", withTLS, scene.Class(lab.InternalClass), scene.Paths(byName))
	all := []lab.Entrance{public, secure(public), internal, secure(internal), a.Route("main")}
	declared := a.Declared("main")

	a.Deploy(scene.Canary("nginx: {stableIngress: public, stableIngresses: [internal, public, internal]}, "+viaMain, 20, 60))
	finish := a.UnderLoad(all...)
	a.Release("v2")
	a.AwaitPause(1)
	a.Serves("v2", 20, all...)
	assert.Equal(t, "stable/80 canary/20", scene.Split(a.GetRoute("main")))
	assert.Equal(t, []string{"internal", "public", "web-internal-canary", publicCanary}, a.IngressNames())
	for _, name := range []string{"public", "internal"} {
		want, canary := a.GetIngress(name).Spec, a.GetIngress("web-"+name+"-canary")
		want.Rules[0].HTTP.Paths[0].Backend.Service.Name = "canary"
		assert.Equal(t, want, canary.Spec)
		assert.True(t, metav1.IsControlledBy(canary, a.Rollout()))
	}
	assert.Regexp(t, `ActualWeight: +20`, a.CLI("get", "rollout"))

	a.Promote(3)
	a.Serves("v2", 60, all...)
	a.Finish()
	a.AwaitRestored("main", declared)
	a.Serves("v2", 100, all...)

	a.Release("v3")
	a.AwaitPause(1)
	a.Serves("v3", 20, all...)
	a.CLI("abort")
	a.AwaitRestored("main", declared)
	a.Serves("v2", 100, all...)
	finish()
}

func TestThePluginSpellingNeedsNoPlugin(t *testing.T) {
	a := newApp(t)
	main := a.Route("main")
	declared := a.Declared("main")
	a.Start(scene.Canary("plugins: {argoproj-labs/openshift: {namespace: "+a.Namespace+", routes: ["+a.Namespace+"/main], disableStickySessions: true}}", 20))
	a.Serves("v2", 20, main)
	assert.Equal(t, "true", a.GetRoute("main").Annotations[noCookies])
	a.CLI("promote", "--full")
	a.AwaitHealthy()
	a.AwaitRestored("main", declared)
}

func TestARolloutWithoutStepsOrReplicasIsPromoted(t *testing.T) {
	a := newApp(t)
	public, main := a.Ingress("public"), a.Route("main")
	a.Spec = ""
	a.Deploy("trafficRouting: {" + viaBoth + "}")
	assert.Equal(t, ptr.To[int32](1), a.Rollout().Spec.Replicas)
	a.Release("v2")
	a.AwaitHealthy()
	a.Serves("v2", 100, public, main)
}

func TestAWorkloadRefKeepsItsPodsThroughAnInvalidSpec(t *testing.T) {
	a := newApp(t)
	public, main := a.Ingress("public"), a.Route("main")
	applyWorkload(a)
	a.Spec = "replicas: 2, workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}"
	a.Deploy(scene.Canary(viaBoth, 20))
	a.Version = "v2"
	applyWorkload(a)
	a.AwaitPause(1)
	a.Serves("v2", 20, public, main)

	a.Submit(scene.Canary(viaPublic+", openshift: {routes: [main], rutes: []}", 20))
	a.AwaitInvalid("openshift.rutes")
	sets, err := shared.Kube.AppsV1().ReplicaSets(a.Namespace).List(a.Ctx(), metav1.ListOptions{LabelSelector: "rollouts-pod-template-hash"})
	require.NoError(t, err)
	require.Len(t, sets.Items, 2)
	for _, rs := range sets.Items {
		assert.True(t, metav1.IsControlledBy(&rs, a.Rollout()), rs.Name)
	}
	a.Submit(scene.Canary(viaBoth, 20))
	a.AwaitPause(1)
	assert.Empty(t, a.Rollout().Spec.Template.Spec.Containers)
}

func TestAPassWithNothingToChangeMakesNoCall(t *testing.T) {
	a := newApp(t)
	controller, gateway := a.StartBehindGateway()
	a.Ingress("public")
	routes := scene.Many("route", 5, func(name string) { a.Route(name) })
	a.Start(scene.Canary(viaPublic+", openshift: {routes: ["+routes+"]}", 20))
	scene.Becomes(a, 1, func() int { return a.Events("RoutingUpdated", "OpenShift, weight 20") })
	scene.Becomes(a, 1, func() int { return a.Events("RolloutPaused") })

	gateway.Drain()
	a.Passes()
	for _, call := range gateway.Drain() {
		assert.NotContains(t, []string{"ingresses", "ingressclasses", "routes", "events"}, call.Resource, "%+v", call)
	}
	assert.InDelta(t, 5, a.Metric(controller, "rollouts_edge_objects_managed", `router="OpenShift"`), 0)
	assert.InDelta(t, 1, a.Metric(controller, "rollouts_edge_objects_managed", `router="Nginx"`), 0)
	assert.Zero(t, a.Metric(controller, "rollouts_edge_objects_out_of_step"))
	assert.GreaterOrEqual(t, a.Metric(controller, "rollouts_edge_write_duration_seconds_count", `router="OpenShift"`), 5.0)

	a.EditRoute("route-0", scene.Backends(scene.Backend("stable", 80)))
	scene.Becomes(a, 1, func() float64 { return a.Metric(controller, "rollouts_edge_drift_repairs_total", `router="OpenShift"`) })
	a.DeleteRoute("route-1")
	scene.Becomes(a, 1, func() float64 { return a.Metric(controller, "rollouts_edge_objects_out_of_step", `router="OpenShift"`) })
}

func TestKeysThatThePluginIgnoresAreIgnoredWithOneWarning(t *testing.T) {
	a := newApp(t)
	main := a.Route("main")
	strategy := scene.Canary("plugins: {argoproj-labs/openshift: {routes: [main], namespace: default, owner: shop}}", 20)
	a.Start(strategy)
	a.Serves("v2", 20, main)
	a.Spec = "replicas: 3"
	a.Submit(strategy)
	a.AwaitPods("v1", 3)
	a.AwaitWarning("RoutingKeyIgnored", `namespace "default"`, "owner")
	a.Passes()
	assert.Equal(t, 1, a.Events("RoutingKeyIgnored"))
}
