package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

func TestTheGuideFromAnIngressToAnHTTPRoute(t *testing.T) {
	a := newApp(t)
	guide := a.Guide("migrate.md", "www.example.com", a.Host("web"), "namespace: gateway", "namespace: "+lab.GatewayNamespace)
	url := "http://" + a.Host("web") + "/"
	ingress, route := shared.Ingress[lab.PublicClass].At(url), shared.GatewayProxy.At(url)

	guide.Follow("Where you start")
	leaveIngress := a.UnderLoad(ingress)
	guide.Follow("Add the HTTPRoute")
	finish := a.UnderLoad(route)
	table := guide.Follow("Release over both", func() { a.Serves("yellow", 20, ingress, route) }, func() { a.Serves("yellow", 100, ingress, route) })
	assert.Regexp(t, `(?s)Ingress +web +\S+ +20% +20% .*HTTPRoute +web +\S+ +20% +20% `, table)
	leaveIngress()

	guide.Follow("Remove the Ingress")
	scene.Becomes(a, nil, a.IngressNames)
	a.CLI("undo")
	a.AwaitPause(1)
	a.Serves("blue", 20, route)
	finish()
}
