package bench

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

// confirmationSamples is how many steps are timed. The first half follow each other at once, and the others find the proxies idle.
const confirmationSamples = 8

// measureConfirmation steps between weights 100 and 0, at which one request tells what a proxy serves.
func measureConfirmation(b *testing.B, l *lab.Lab) {
	b.Helper()
	b.Run("Traefik", func(b *testing.B) {
		a := scene.New(b, l)
		confirm(a, a.NginxEdge(), "nginx: {stableIngresses: [public]}", "1 Ingress")
	})
	b.Run("Gateway", func(b *testing.B) {
		a := scene.New(b, l)
		confirm(a, a.GatewayEdge(), scene.ViaGateway("httpRoute: web"), "1 HTTPRoute")
	})
	for _, count := range []int{1, 72} {
		b.Run(fmt.Sprint("Router", count), func(b *testing.B) {
			a := scene.New(b, l)
			edge := a.RouterEdge()
			names := scene.Many("route", count-1, func(name string) {
				edge.Entrances = append(edge.Entrances[:2], edge.At(a.Route(name, a.InOwnShard).URL)...)
			})
			confirm(a, edge, "openshift: {routes: [main, "+names+"]}", fmt.Sprint(count, " Routes"))
		})
	}
}

func confirm(a *scene.App, edge scene.Edge, routing, over string) {
	a.Spec = "replicas: 1"
	controller, gateway := a.StartBehindGateway(edge.Flag)
	a.Start("trafficRouting: {" + routing + "}, steps: [{setCanaryScale: {replicas: 1}}, {pause: {}}" +
		strings.Repeat(", {setWeight: 100}, {pause: {}}, {setWeight: 0}, {pause: {}}", confirmationSamples/2) + "]")
	a.Serves("v1", 100, edge.Entrances...)
	var lags []time.Duration
	var writes, probes []float64
	for i := range confirmationSamples {
		if i >= confirmationSamples/2 {
			time.Sleep(lab.RealReloads + time.Second)
		}
		quiet(a, controller)
		gateway.Drain()
		before := a.Metric(controller, "rollouts_edge_proxy_probes_total")
		served := whenServed(a, []string{"v2", "v1"}[i%2], edge.Entrances)
		unpause(a, 2*i+3, new(time.Duration))()
		passed := time.Now()
		lags = append(lags, passed.Sub(served()))
		a.AwaitPause(int32(2*i + 3))
		markerWrites := slices.DeleteFunc(gateway.Drain(), func(call lab.Call) bool {
			return !call.Writes() || !strings.HasPrefix(call.Name, "rollouts-edge-marker")
		})
		writes, probes = append(writes, float64(len(markerWrites))), append(probes, a.Metric(controller, "rollouts_edge_proxy_probes_total")-before)
	}
	row("A confirmed step over "+over, "passes %s to %s after the slowest of 2 proxies; %.0f marker writes, %.0f probes", ms(slices.Min(lags)), ms(slices.Max(lags)), median(writes), median(probes))
}

// whenServed returns a function that waits until each entrance has answered with a version, and says when the last first did.
func whenServed(a *scene.App, version string, entrances []lab.Entrance) func() time.Time {
	var group sync.WaitGroup
	times := make([]time.Time, len(entrances))
	for i, entrance := range entrances {
		group.Go(func() {
			assert.Eventually(a.T, func() bool {
				reply, _ := entrance.Get(a.Ctx())
				times[i] = time.Now()
				return reply.Version == version
			}, time.Minute, 20*time.Millisecond)
		})
	}
	return func() time.Time {
		group.Wait()
		return slices.MaxFunc(times, time.Time.Compare)
	}
}
