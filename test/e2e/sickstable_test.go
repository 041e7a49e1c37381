package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

func TestAFixRollsOutWhileStableIsSick(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]struct {
		ready  int
		option string
	}{"half of it": {2, ""}, "all of it": {0, ""}, "under dynamicStableScale": {1, "dynamicStableScale: true, "}} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t)
			a.Ingress("public")
			main := a.Route("main")
			a.Spec = "replicas: 4, progressDeadlineAbort: true, progressDeadlineSeconds: 120"
			a.Deploy(row.option + scene.Canary(viaBoth, 20, 40))
			a.LimitReady("v1", row.ready, int32(row.ready)) //nolint:gosec // a small number
			a.Release("v2")
			a.AwaitPause(1)
			assert.Equal(t, "20", writtenWeight(a))
			a.Promote(3)
			assert.Equal(t, "stable/60 canary/40", scene.Split(a.GetRoute("main")))
			a.Finish()
			a.Serves("v2", 100, main)
		})
	}
}

func TestAnotherRouterMovesWithOursWhileStableIsSick(t *testing.T) {
	a := newApp(t)
	albIngress(a)
	a.Route("main")
	a.Spec = "replicas: 4"
	a.Deploy(scene.Canary(viaALB+", "+viaMain, 20))
	a.LimitReady("v1", 2, 2)
	a.Release("v2")
	a.AwaitPause(1)
	assert.Equal(t, "stable/80 canary/20", scene.Split(a.GetRoute("main")))
	assert.Contains(t, albAction(a), `"Weight":20`)
}

func TestAnExperimentGetsItsSharesWhileStableIsSick(t *testing.T) {
	a := newApp(t)
	a.Route("main")
	a.Spec = "replicas: 4"
	a.Deploy("trafficRouting: {" + viaMain + "}, steps: [{experiment: {templates: [{name: new, specRef: canary, weight: 10}]}}, {pause: {}}]")
	a.LimitReady("v1", 2, 2)
	a.Release("v2")
	running := awaitExperiment(a)
	a.AwaitSplit("main", "stable/90 "+running.Name+"-new/10")
	a.Passes()
	conclude(a, running)
	a.AwaitPause(1)
}
