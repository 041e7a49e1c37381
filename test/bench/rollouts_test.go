package bench

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

// The engine lists a namespace's ReplicaSets in every pass, so one huge namespace would measure that.
const rolloutsPerNamespace = 20

// populate adds Rollouts without pods, each with an Ingress and a Route, and brings them to rest with a faster controller.
func populate(b *testing.B, l *lab.Lab, count int) {
	b.Helper()
	controller, err := l.StartController(lab.ControllerOptions{Args: []string{"--leader-elect=false", "--qps=2000", "--burst=2000", "--loglevel=error"}})
	require.NoError(b, err)
	defer controller.Kill()
	for range count / rolloutsPerNamespace {
		first := scene.New(b, l)
		first.Spec = "replicas: 0"
		var apps []*scene.App
		scene.Many("app", rolloutsPerNamespace, func(name string) {
			a := first.Sibling(name)
			a.Ingress(name, scene.Paths(scene.Path("/", name+"-stable")))
			a.Route(name, scene.Backends(scene.Backend(name+"-stable", 100)))
			// The stock controller does not see the openshift block, and at rest it writes nothing that would erase it.
			a.Submit(scene.Canary(fmt.Sprintf("nginx: {stableIngress: %[1]s}, openshift: {routes: [%[1]s]}", name), 20))
			apps = append(apps, a)
		})
		for _, a := range apps {
			a.AwaitHealthy()
			a.AwaitCanaryWeight(a.Name, 0)
		}
	}
	require.NoError(b, os.Truncate(controller.Log, 0))
}

var passed = regexp.MustCompile(`namespace=(\S+) .*rollout=(\S+)`)

// coldStart returns how long a new controller takes to pass over every Rollout, and its memory ten seconds later.
func coldStart(b *testing.B, l *lab.Lab, program string, count int) (time.Duration, float64) {
	b.Helper()
	start := time.Now()
	controller, err := l.StartController(lab.ControllerOptions{Program: program, Args: []string{"--leader-elect=false"}})
	require.NoError(b, err)
	defer func() {
		controller.Kill()
		require.NoError(b, os.Truncate(controller.Log, 0))
	}()
	seen, read := map[string]bool{}, 0
	require.NoError(b, lab.Await(b.Context(), scene.Patience, func() error {
		log, err := os.ReadFile(filepath.Clean(controller.Log))
		for line := range bytes.Lines(log[read : bytes.LastIndexByte(log, '\n')+1]) {
			if read += len(line); bytes.Contains(line, []byte("Reconciliation completed")) {
				seen[string(bytes.Join(passed.FindSubmatch(line)[1:], []byte("/")))] = true
			}
		}
		if len(seen) < count {
			return fmt.Errorf("%d of %d Rollouts: %w", len(seen), count, err)
		}
		return nil
	}))
	took := time.Since(start)
	time.Sleep(memoryAfter)
	return took, residentMiB(b, controller)
}

func measureManyRollouts(b *testing.B, l *lab.Lab) {
	b.Helper()
	populate(b, l, 200)
	var times []time.Duration
	var ours, stock []float64
	for range 9 { // the garbage collector's phase moves a sample by 5 MiB either way
		took, memory := coldStart(b, l, lab.OurController, 200)
		_, stockMemory := coldStart(b, l, lab.StockController, 200)
		times, ours, stock = append(times, took), append(ours, memory), append(stock, stockMemory)
	}
	row("200 Rollouts at rest", "ours %.0f MiB, stock alone %.0f MiB (%.2f×); first pass over all in %s", median(ours), median(stock), median(ours)/median(stock), ms(median(times)))

	populate(b, l, 1800)
	took, memory := coldStart(b, l, lab.OurController, 2000)
	row("2,000 Rollouts at rest", "ours %.0f MiB, first pass in %s: %.1f× the time, %.1f× the memory", memory, ms(took), float64(took)/float64(median(times)), memory/median(ours))
}
