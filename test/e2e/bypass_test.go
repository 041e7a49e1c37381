package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

func annotated(key, value string) func(*networkingv1.Ingress) {
	return func(ing *networkingv1.Ingress) { ing.Annotations = map[string]string{key: value} }
}

func TestAtWeightZeroNoAffinityCookieLeadsToTheCanary(t *testing.T) {
	const behaviour = nginxKey + "affinity-canary-behavior"
	a := newApp(t)
	a.Ingress("public", annotated(nginxKey+"affinity", "cookie"))
	a.Start("trafficRouting: {" + viaPublic + "}, steps: [{setCanaryScale: {replicas: 1}}, {pause: {}}, {setWeight: 20}, {pause: {}}]")
	a.AwaitAnnotation(publicCanary, behaviour, "legacy")
	a.Promote(3)
	a.AwaitAnnotation(publicCanary, behaviour, "")
	a.Finish()
	a.AwaitAnnotation(publicCanary, behaviour, "legacy")
	assert.Equal(t, 1, a.Events("AffinityDefeatsWeights", "new clients only", "header route"))
}

func TestWhatGivesTheCanaryNothingHoldsTheStep(t *testing.T) {
	a := newApp(t)
	a.Apply("apiVersion: networking.k8s.io/v1\nkind: IngressClass\nmetadata: {name: f5}\nspec: {controller: nginx.org/ingress-controller}")
	a.Ingress("public", annotated(nginxKey+"ssl-passthrough", "true"))
	a.Deploy(scene.Canary(viaPublic, 20))
	a.Release("v2")
	a.AwaitMessage("held", nginxKey+"ssl-passthrough")
	a.HeldAt(0)

	a.EditIngress("public", func(ing *networkingv1.Ingress) { scene.Class("f5")(ing); ing.Annotations = nil })
	a.AwaitMessage("held", "nginx.org/ingress-controller")
	a.HeldAt(0)

	a.Submit(scene.Canary("nginx: {stableIngresses: [public], additionalIngressAnnotations: {kubernetes.io/ingress.class: other}}", 20))
	a.Passes()
	a.EditIngress("public", func(ing *networkingv1.Ingress) {
		ing.Spec.IngressClassName = nil
		annotated("kubernetes.io/ingress.class", lab.PublicClass)(ing)
	})
	a.AwaitMessage("held", `puts its canary in class "other"`)
	a.HeldAt(0)

	a.Submit(scene.Canary(viaPublic, 20))
	a.AwaitPause(1)
}

// The webhook stands in for that of ingress-nginx, with its words.
func TestAPathThatNginxRefusesIsNamedWithItsRemedy(t *testing.T) {
	a := newApp(t)
	a.Ingress("public", scene.Paths(scene.Path("/a+b", "stable")))
	a.Webhook(lab.On(publicCanary, lab.Verdict{Refusal: "ingress contains invalid paths: path /a+b cannot be used with pathType Prefix"}))
	a.Deploy(scene.Canary(viaPublic, 20))
	a.AwaitWarning("TrafficRoutingError", `the path "/a+b" with pathType Prefix, which it has from Ingress "public"`, "ImplementationSpecific")
}
