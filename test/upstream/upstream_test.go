// Package upstream runs releases on the engine with the whole upstream series applied. `make test-upstream` builds that.
package upstream

import (
	"context"
	"log"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

var shared *lab.Lab

func TestMain(m *testing.M) {
	if err := lab.Isolate(); err != nil {
		log.Fatal(err)
	}
	var err error
	if shared, err = lab.Start(context.Background(), lab.Options{Name: "upstream"}); err != nil {
		log.Fatal(err)
	}
	if _, err = shared.StartController(lab.ControllerOptions{Program: lab.UpstreamController}); err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	shared.Stop()
	os.Exit(code)
}

func newApp(t *testing.T) *scene.App {
	t.Helper()
	t.Parallel()
	return scene.New(t, shared)
}

func TestAStepAnAbortAndAPromotion(t *testing.T) {
	a := newApp(t)
	_, err := shared.IssueCertificate(a.Ctx(), a.Namespace, "tls", a.Host("public"), a.Host("internal"))
	require.NoError(t, err)
	withTLS := func(ing *networkingv1.Ingress) {
		ing.Spec.TLS = []networkingv1.IngressTLS{{Hosts: []string{a.Host(ing.Name)}, SecretName: "tls"}}
	}
	all := []lab.Entrance{a.Ingress("public", withTLS), a.Ingress("internal", withTLS, scene.Class(lab.InternalClass))}
	for i := range all {
		all[i].URL = strings.Replace(all[i].URL, "http:", "https:", 1)
	}
	all = append(all, a.Route("main"))
	declared := a.Declared("main")

	a.Deploy(scene.Canary("nginx: {stableIngresses: [public, internal]}, openshift: {routes: [main]}", 20, 60))
	finish := a.UnderLoad(all...)
	a.Release("v2")
	a.AwaitPause(1)
	a.Serves("v2", 20, all...)
	assert.Contains(t, a.GetRoute("main").Annotations, "traffic.rollouts.argoproj.io/record")
	a.CLI("abort")
	a.AwaitRestored("main", declared)
	a.Serves("v1", 100, all...)

	a.CLI("retry", "rollout")
	a.AwaitPause(1)
	a.Promote(3)
	a.Serves("v2", 60, all...)
	a.Finish()
	a.AwaitRestored("main", declared)
	a.Serves("v2", 100, all...)
	finish()
}

// The engine by itself believes only the last router, which here is the Route's.
func TestAMissingIngressHoldsTheStep(t *testing.T) {
	a := newApp(t)
	a.Ingress("public")
	main := a.Route("main")
	a.Deploy(scene.Canary("nginx: {stableIngress: public}, plugins: {argoproj-labs/openshift: {routes: [main]}}", 20))
	a.DeleteIngress("public")
	a.AwaitWarning("RoutingObjectMissing", `"public"`)
	a.Release("v2")
	a.Serves("v2", 20, main)
	a.HeldAt(0)
	public := a.Ingress("public")
	a.AwaitPause(1)
	a.Serves("v2", 20, public)
}

func TestAHeaderStepAndADeletion(t *testing.T) {
	a := newApp(t)
	public, main := a.Ingress("public"), a.Route("main")
	declared := a.Declared("main")
	a.Start("trafficRouting: {nginx: {stableIngress: public}, managedRoutes: [{name: beta}]}, steps: [{setCanaryScale: {replicas: 1}}, {pause: {}}, " +
		"{setHeaderRoute: {name: beta, match: [{headerName: X-Beta, headerValue: {exact: yes-please}}]}}, {pause: {}}]")
	a.Promote(3)
	a.Serves("v2", 100, public.With("X-Beta", "yes-please"))
	a.Serves("v2", 0, public)

	a.Submit(scene.Canary("openshift: {routes: [main]}", 20))
	a.Serves("v2", 20, main)
	scene.Becomes(a, []string{"public"}, a.IngressNames)
	a.Delete()
	a.AwaitRestored("main", declared)
}
