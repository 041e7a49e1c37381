package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	routev1 "github.com/openshift/api/route/v1"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

// These parts measure what a Rollout pays for the rest of the cluster.

func startClusterWide(b *testing.B, l *lab.Lab, program string, args ...string) *lab.Controller {
	b.Helper()
	controller, err := l.StartController(lab.ControllerOptions{Program: program, Args: append(args, "--leader-elect=false")})
	require.NoError(b, err)
	b.Cleanup(controller.Kill)
	return controller
}

// timeRelease returns the time from a new version's submission until it is the stable one.
func timeRelease(a *scene.App, version string) time.Duration {
	before := a.Rollout()
	stream, err := a.Lab.Argo.ArgoprojV1alpha1().Rollouts(a.Namespace).Watch(a.Ctx(), metav1.ListOptions{ResourceVersion: before.ResourceVersion})
	require.NoError(a.T, err)
	defer stream.Stop()
	start := time.Now()
	a.Release(version)
	for event := range stream.ResultChan() {
		if ro, ok := event.Object.(*v1alpha1.Rollout); ok && ro.Status.StableRS != before.Status.StableRS {
			return time.Since(start)
		}
	}
	require.Fail(a.T, "the watch on the Rollout has ended")
	return 0
}

func measureHanging(b *testing.B, l *lab.Lab) {
	b.Helper()
	const neighbours, samples = 12, 17
	controller := startClusterWide(b, l, lab.OurController)
	a, others := scene.New(b, l), scene.New(b, l)
	a.Spec, others.Spec = "replicas: 1", "replicas: 1"
	a.Ingress("public")
	a.Deploy("scaleDownDelaySeconds: 1, trafficRouting: {nginx: {stableIngress: public}}, steps: [{setWeight: 20}, {setWeight: 60}]")
	var stuck []*scene.App
	scene.Many("stuck", neighbours, func(name string) {
		other := others.Sibling(name)
		other.Ingress(name, scene.Paths(scene.Path("/", name+"-stable")))
		other.Start(scene.Canary("nginx: {stableIngress: "+name+"}", fivePercentSteps(samples)...))
		stuck = append(stuck, other)
	})
	webhook, release := others.Webhook(nil), 1
	sample := func() time.Duration {
		quiet(a, controller)
		release++
		took := timeRelease(a, fmt.Sprint("v", release))
		a.AwaitPods(fmt.Sprint("v", release-1), 0)
		return took
	}
	var alone, beside []time.Duration
	for i := range int32(samples) {
		alone = append(alone, sample())
		webhook.Set(lab.On("ingresses", lab.Verdict{Hang: true}))
		for _, other := range stuck {
			patchStatus(other, `{"pauseConditions":null}`)()
		}
		scene.Becomes(a, true, func() bool { return webhook.Hanging() >= min(neighbours, 10) })
		beside = append(beside, sample())
		webhook.Set(nil)
		for _, other := range stuck {
			other.AwaitPause(2*i + 3)
		}
	}
	row("A release beside 12 whose writes hang", "%s, against %s alone (%.2f×)", ms(median(beside)), ms(median(alone)), float64(median(beside))/float64(median(alone)))
}

func measureSelectors(b *testing.B, l *lab.Lab) {
	b.Helper()
	controller := startClusterWide(b, l, lab.OurController, "--qps=2000", "--burst=2000", "--loglevel=error")
	first := scene.New(b, l)
	first.Spec = "replicas: 0"
	var apps []*scene.App
	scene.Many("app", 300, func(name string) {
		a := first.Sibling(name)
		a.Route(name, scene.Backends(scene.Backend(name+"-stable", 100)), func(route *routev1.Route) { route.Labels = map[string]string{"tier": "web", "app": name} })
		a.Submit(scene.Canary("openshift: {routeSelector: {matchLabels: {tier: web, app: "+name+"}}}", 20))
		apps = append(apps, a)
	})
	for _, a := range apps {
		a.AwaitHealthy()
	}
	counts := func() (passes, decisions float64) {
		quiet(first, controller)
		time.Sleep(2 * time.Second)
		return first.Metric(controller, "rollout_reconcile_count"), first.Metric(controller, "workqueue_adds_total", `name="TrafficRouting"`)
	}
	passes, decisions := counts()
	first.EditRoute("app-7", func(route *routev1.Route) { route.Labels["edited"] = "yes" })
	morePasses, moreDecisions := counts()
	row("One Route changes, with 300 selectors", "%.0f passes of the engine, and %.0f reconciliations of ours", morePasses-passes, moreDecisions-decisions)
}

func measureUnused(b *testing.B, l *lab.Lab) {
	b.Helper()
	crowded := scene.New(b, l)
	crowded.Route("model")
	model := crowded.GetRoute("model")
	var clients errgroup.Group
	clients.SetLimit(floorClients)
	for i := range 10000 {
		clients.Go(func() error {
			route := &routev1.Route{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("unused-", i)}, Spec: *model.Spec.DeepCopy()}
			route.Spec.Host, route.Spec.To.Name = crowded.Host(route.Name), route.Name
			_, err := l.Routes.RouteV1().Routes(crowded.Namespace).Create(b.Context(), route, metav1.CreateOptions{})
			return err
		})
	}
	require.NoError(b, clients.Wait())
	idle, working := stockMemory(b, l)
	row("The stock controller beside those Routes", "%.0f MiB after the same abort on an Ingress alone, and %.0f MiB with no Rollout", working, idle)
	abortAtStartUp(b, scene.New(b, l), "in another namespace", working)
	abortAtStartUp(b, crowded, "in the Rollout's own", working)
}

const restarts = 3

// stockMemory reads the stock controller's memory with no Rollout, and after an abort at start-up.
func stockMemory(b *testing.B, l *lab.Lab) (idle, working float64) {
	b.Helper()
	a := scene.New(b, l)
	a.Instance = "stock"
	a.Ingress("public")
	controller := startClusterWide(b, l, lab.StockController, "--instance-id=stock")
	a.Start(scene.Canary("nginx: {stableIngress: public}", 20))
	var idles, workings []float64
	for range restarts {
		controller.Kill()
		controller = startClusterWide(b, l, lab.StockController, "--instance-id=idle")
		time.Sleep(memoryAfter)
		idles = append(idles, residentMiB(b, controller))
		controller.Kill()

		patchStatus(a, `{"abort":true}`)()
		controller = startClusterWide(b, l, lab.StockController, "--instance-id=stock")
		a.AwaitCanaryWeight("public", 0)
		time.Sleep(memoryAfter)
		workings = append(workings, residentMiB(b, controller))
		patchStatus(a, `{"abort":false}`)()
		a.AwaitPause(1)
	}
	controller.Kill()
	a.Delete()
	return median(idles), median(workings)
}

// abortAtStartUp times an abort that came while no controller ran, from the start of one, and then reads that controller's memory.
func abortAtStartUp(b *testing.B, a *scene.App, where string, stock float64) {
	b.Helper()
	a.Ingress("public")
	a.Route("main")
	controller := startClusterWide(b, a.Lab, lab.OurController)
	a.Start(scene.Canary("nginx: {stableIngress: public}, openshift: {routes: [main]}", 20))
	var lags []time.Duration
	var ours []float64
	for range restarts {
		controller.Kill()
		patchStatus(a, `{"abort":true}`)()
		start, ingress, route := time.Now(), make(chan time.Time, 1), make(chan time.Time, 1)
		when := func(at chan<- time.Time, back func() bool) {
			for !back() && time.Since(start) < scene.Patience {
				time.Sleep(20 * time.Millisecond)
			}
			at <- time.Now()
		}
		go when(ingress, func() bool {
			return a.GetIngress("web-public-canary").Annotations[scene.NginxPrefix+"canary-weight"] == "0"
		})
		go when(route, func() bool { return scene.Split(a.GetRoute("main")) == "stable/100" })
		controller = startClusterWide(b, a.Lab, lab.OurController)
		lags = append(lags, (<-route).Sub(<-ingress))
		time.Sleep(memoryAfter)
		ours = append(ours, residentMiB(b, controller))
		patchStatus(a, `{"abort":false}`)()
		a.AwaitPause(1)
	}
	a.Delete()
	a.AwaitSplit("main", "stable/100")
	controller.Kill()
	row("10,000 unused Routes "+where, "ours %.0f MiB (%.2f× stock); an abort at start-up ends %s later on Routes than on Ingresses",
		median(ours), median(ours)/stock, ms(median(lags)))
}
