package e2e

import (
	"bytes"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	routev1 "github.com/openshift/api/route/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

// assertNoRoutingWrites checks that passes over a Rollout at rest write no Ingress and no Route.
func assertNoRoutingWrites(a *scene.App, gateway *lab.Gateway) {
	a.T.Helper()
	a.Passes()
	gateway.Drain()
	a.Passes()
	assert.Empty(a.T, slices.DeleteFunc(gateway.Drain(), func(call lab.Call) bool {
		return !call.Writes() || call.Resource != "ingresses" && call.Resource != "routes"
	}))
}

func TestWhatAdmissionAddsOrChangesIsAccepted(t *testing.T) {
	t.Parallel()
	set := func(path, value string) string {
		return fmt.Sprintf(`{"op": "add", "path": %q, "value": %s}`, path, value)
	}
	annotate := func(request *admissionv1.AdmissionRequest, key, value string) string {
		if !bytes.Contains(request.Object.Raw, []byte(`"annotations"`)) {
			return set("/metadata/annotations", "{}") + "," + set("/metadata/annotations/"+key, value)
		}
		return set("/metadata/annotations/"+key, value)
	}
	var stamps atomic.Int32
	for name, patch := range map[string]func(*admissionv1.AdmissionRequest) string{
		"TLS": func(request *admissionv1.AdmissionRequest) string {
			if request.Kind.Kind == "Route" {
				return set("/spec/tls", `{"termination": "edge", "insecureEdgeTerminationPolicy": "Allow"}`)
			}
			return set("/spec/tls", `[{"hosts": ["`+request.Name+`.example.test"]}]`)
		},
		"an annotation of ours": func(request *admissionv1.AdmissionRequest) string {
			if request.Kind.Kind == "Route" {
				return annotate(request, "haproxy.router.openshift.io~1disable_cookies", `"True"`)
			}
			return annotate(request, "external-dns.kubernetes.io~1controller", `"policy"`)
		},
		"a new stamp on each write": func(request *admissionv1.AdmissionRequest) string {
			return annotate(request, "stamp", fmt.Sprintf(`"%d"`, stamps.Add(1))) + "," + set("/metadata/labels", `{"checked": "yes"}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t)
			_, gateway := a.StartBehindGateway()
			public, main := a.Ingress("public"), a.Route("main")
			a.Webhook(func(request *admissionv1.AdmissionRequest) lab.Verdict {
				return lab.Verdict{Patch: "[" + patch(request) + "]"}
			})
			a.Start(scene.Canary(viaPublic+", openshift: {routes: [main], disableStickySessions: true}", 20, 60))
			a.Promote(3)
			a.Serves("v2", 60, public, main)
			assertNoRoutingWrites(a, gateway)

			a.CLI("abort")
			awaitNoWeight(a)
			assertNoRoutingWrites(a, gateway)
			assert.Zero(t, a.Events("RoutingReverted"))
		})
	}
}

func TestAWeightThatAdmissionRewritesHoldsTheStep(t *testing.T) {
	t.Parallel()
	for object, patch := range map[string]string{
		publicCanary: `[{"op": "add", "path": "/metadata/annotations/nginx.ingress.kubernetes.io~1canary-weight", "value": "20"}]`,
		"main":       `[{"op": "add", "path": "/spec/to/weight", "value": 80}]`,
	} {
		t.Run(object, func(t *testing.T) {
			a := newApp(t)
			a.Ingress("public")
			a.Route("main")
			a.Start(scene.Canary(viaBoth, 20, 60))
			webhook := a.Webhook(lab.On(object, lab.Verdict{Patch: patch}))
			a.CLI("promote")
			a.AwaitWarning("RoutingObjectRefused", `"`+object+`"`, "admission")
			a.HeldAt(2)
			webhook.Set(nil)
			a.AwaitPause(3)
			a.AwaitSplit("main", "stable/40 canary/60")
			a.AwaitCanaryWeight("public", 60)
		})
	}
}

func TestAnAbortTakesTheWeightOffObjectsThatAFinalizerHolds(t *testing.T) {
	t.Parallel()
	for name, routing := range map[string]string{"listed": viaBoth, "under an invalid spec": viaPublic + ", openshift: {routes: [main], typo: true}"} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t)
			a.Ingress("public")
			a.Route("main")
			a.Start(scene.Canary(viaBoth, 20))
			a.EditIngress(publicCanary, func(ing *networkingv1.Ingress) { ing.Finalizers = []string{"example.com/held"} })
			a.EditRoute("main", func(route *routev1.Route) { route.Finalizers = []string{"example.com/held"} })
			a.DeleteIngress(publicCanary)
			a.DeleteRoute("main")
			a.Submit(scene.Canary(routing, 20))
			a.Passes()
			require.NotNil(t, a.GetIngress(publicCanary).DeletionTimestamp)
			a.CLI("abort")
			awaitNoWeight(a)
		})
	}
}

func TestACanaryThatAFinalizerHoldsIsSteeredUntilItGoes(t *testing.T) {
	a := newApp(t)
	public := a.Ingress("public")
	a.Ingress("second", scene.Class(lab.InternalClass))
	a.Start(scene.Canary("nginx: {stableIngresses: [public, second]}", 20, 60))
	for _, name := range []string{publicCanary, "web-second-canary"} {
		a.EditIngress(name, func(ing *networkingv1.Ingress) { ing.Finalizers = []string{"example.com/held"} })
	}
	a.DeleteIngress(publicCanary)
	a.Submit(scene.Canary(viaPublic, 20, 60))
	a.AwaitCanaryWeight("second", 0)
	a.Promote(3)
	a.Serves("v2", 60, public)
	assert.Equal(t, []string{"public", "second", publicCanary, "web-second-canary"}, a.IngressNames())

	a.EditIngress(publicCanary, func(ing *networkingv1.Ingress) { ing.Finalizers = nil })
	scene.Becomes(a, true, func() bool { ing := a.GetIngress(publicCanary); return ing.Name != "" && ing.DeletionTimestamp == nil })
	a.AwaitCanaryWeight("public", 60)
}

func TestAnAbortMovesTheSelectorWhileAWriteHangs(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]struct {
		resource string
		inAStep  bool
	}{"its own on an Ingress": {"ingresses", false}, "its own on a Route": {"routes", false}, "a step's": {"ingresses", true}} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t)
			a.Ingress("public")
			a.Route("main")
			a.Start(scene.Canary(viaBoth, 20, 40))
			a.AwaitCanaryWeight("public", 20)
			var asked atomic.Int32
			webhook := a.Webhook(func(request *admissionv1.AdmissionRequest) lab.Verdict {
				hangs := request.Resource.Resource == row.resource
				if hangs {
					asked.Add(1)
				}
				return lab.Verdict{Hang: hangs}
			})
			if row.inAStep {
				a.CLI("promote")
				scene.Becomes(a, 1, webhook.Hanging)
			}
			a.CLI("abort")
			scene.Becomes(a, selectorOf(a, "stable"), func() string { return selectorOf(a, "canary") })
			scene.Becomes(a, 1, webhook.Hanging)
			assert.EqualValues(t, 1, asked.Load(), "the selector moved only once the first write had timed out")
			assert.Zero(t, a.Events("TrafficRoutingError"))
			webhook.Set(nil)
			scene.Becomes(a, true, func() bool { return writtenWeight(a) == "0" || writtenWeight(a) == "" })
			a.AwaitSplit("main", "stable/100")
		})
	}
}

func TestADetachedRouteThatAFinalizerHoldsLosesItsWeightAndIsDeletedOnce(t *testing.T) {
	a := newApp(t)
	_, gateway := a.StartBehindGateway()
	a.Ingress("shop", scene.Class(lab.OpenShiftClass))
	scene.Becomes(a, 1, func() int { return len(a.Routes()) })
	original := a.Routes()[0].Name
	a.Start(scene.Canary("openshift: {ingresses: [shop]}", 20))
	a.EditRoute(original, func(route *routev1.Route) { route.Finalizers = []string{"example.com/held"} })
	a.CLI("abort")
	scene.Becomes(a, true, func() bool { return a.GetRoute(original).DeletionTimestamp != nil })
	assert.Equal(t, "stable/100", scene.Split(a.GetRoute(original)))
	assertNoRoutingWrites(a, gateway)
}
