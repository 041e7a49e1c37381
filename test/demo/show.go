package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
)

const (
	requests  = 150
	tolerance = 3.0
	patience  = time.Minute
)

type entryPoint struct {
	name string
	// replicas has its entrance through each replica of its proxy.
	replicas []lab.Entrance
}

// show drives the Rollout with the stock CLI, and measures each entry point at each stop.
type show struct {
	lab    *lab.Lab
	points []entryPoint
}

func newShow(l *lab.Lab) *show {
	public, internal, router := l.Fleets[lab.PublicClass], l.Fleets[lab.InternalClass], l.Fleets[lab.RouterName]
	return &show{l, []entryPoint{
		{"Ingress public", public.At("http://www.example.com/")},
		{"Ingress public", public.At("https://www.example.com/")},
		{"Ingress internal", internal.At("http://internal.example.com/")},
		{"Ingress internal", internal.At("https://internal.example.com/")},
		{"Route main-route", router.At("http://apps.example.com/")},
		{"Route main-route", router.At("https://apps.example.com/")},
		{"generated Route", router.At("https://shop.example.com/")},
		{"HTTPRoute api", l.Fleets[lab.GatewayName].At("http://api.example.com/")},
	}}
}

// stop is a command of the CLI, and where the Rollout and the traffic should come to rest after it.
type stop struct {
	command string
	phase   v1alpha1.RolloutPhase
	step    int32
	version string
	percent float64
	// freezes is whether one router loses its watch for a while.
	freezes bool
}

func (s *show) run(ctx context.Context) error {
	var entrances []lab.Entrance
	for _, point := range s.points {
		entrances = append(entrances, point.replicas...)
	}
	for _, entrance := range entrances {
		if err := lab.Await(ctx, patience, func() error { _, err := entrance.Get(ctx); return err }); err != nil {
			return err
		}
	}
	if err := s.reach(ctx, stop{phase: v1alpha1.RolloutPhaseHealthy, step: 4}); err != nil {
		return err
	}
	stopLoad := lab.Load(ctx, entrances...)
	say("releasing v2 by hand, and then aborting v3, in about a minute")
	var errs []error
	for _, next := range []stop{
		{"set image web web=example.com/web:v2", v1alpha1.RolloutPhasePaused, 1, "v2", 20, false},
		{"promote web", v1alpha1.RolloutPhasePaused, 3, "v2", 60, true},
		{"promote web", v1alpha1.RolloutPhaseHealthy, 4, "v2", 100, false},
		{"set image web web=example.com/web:v3", v1alpha1.RolloutPhasePaused, 1, "v3", 20, false},
		{"abort web", v1alpha1.RolloutPhaseDegraded, 0, "v3", 0, false},
	} {
		if err := s.perform(ctx, next); err != nil {
			return err
		}
		errs = append(errs, s.measureAll(ctx, next))
	}
	load := stopLoad()
	fmt.Printf("\nThroughout, %d further requests were sent, and %d failed.\n", load.Total, len(load.Failures))
	if len(load.Failures) > 0 {
		errs = append(errs, fmt.Errorf("requests failed between the stops, the first with %s", load.Failures[0]))
	}
	return errors.Join(append(errs, s.releaseBadVersion(ctx, entrances))...)
}

func (s *show) measureAll(ctx context.Context, want stop) (err error) {
	fmt.Printf("  %-24s %-29s %-29s %s\n", "share of "+want.version, "asked", "measured at once", "failed")
	for _, point := range s.points {
		err = errors.Join(err, measure(ctx, point, want))
	}
	return err
}

// perform gives a command, and returns once the controller says that every proxy has followed.
func (s *show) perform(ctx context.Context, next stop) error {
	frozen, thaw := s.lab.Fleets[lab.RouterName].Replicas[1], func() {}
	if next.freezes {
		fmt.Printf("\nThe router at %s now loses its watch. The controller names it after 15 seconds.\n", frozen.HTTP)
		thaw = frozen.Freeze()
		defer thaw()
	}
	fmt.Println("\n$ kubectl argo rollouts", next.command)
	start := time.Now()
	if _, err := s.lab.Run(ctx, lab.CLI, strings.Fields(next.command)...); err != nil {
		return err
	}
	if next.freezes {
		err := s.await(ctx, func(status v1alpha1.RolloutStatus) bool {
			held := strings.Contains(status.Message, frozen.HTTP)
			if held {
				fmt.Printf("  Message: %s\n  Its watch comes back.\n", status.Message)
			}
			return held
		})
		if thaw(); err != nil {
			return err
		}
	}
	if err := s.reach(ctx, next); err != nil {
		return err
	}
	if next.phase == v1alpha1.RolloutPhaseDegraded {
		return s.showEvent(ctx, "AbortConfirmed", 0)
	}
	fmt.Printf("  %s after %.1f s, confirmed by all 8 proxies\n", next.phase, time.Since(start).Seconds())
	return nil
}

func (s *show) reach(ctx context.Context, want stop) error {
	return s.await(ctx, func(status v1alpha1.RolloutStatus) bool {
		return status.Phase == want.phase && ptr.Deref(status.CurrentStepIndex, -1) == want.step
	})
}

func (s *show) await(ctx context.Context, done func(v1alpha1.RolloutStatus) bool) error {
	return lab.Await(ctx, patience, func() error {
		ro, err := s.lab.Argo.ArgoprojV1alpha1().Rollouts(namespace).Get(ctx, "web", metav1.GetOptions{})
		if err != nil || done(ro.Status) {
			return err
		}
		return fmt.Errorf("the Rollout is %s at step %d: %s", ro.Status.Phase, ptr.Deref(ro.Status.CurrentStepIndex, -1), ro.Status.Message)
	})
}

// showEvent waits for an event of a reason, of which there are so many earlier ones.
func (s *show) showEvent(ctx context.Context, reason string, earlier int) error {
	return lab.Await(ctx, patience, func() error {
		events, err := s.lab.Kube.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: "reason=" + reason})
		if err != nil || len(events.Items) <= earlier {
			return errors.Join(err, errors.New("no event "+reason))
		}
		fmt.Printf("  Event %s: %s\n", reason, events.Items[earlier].Message)
		return nil
	})
}

// measure takes one sample through each replica, and gives no proxy time to catch up.
func measure(ctx context.Context, point entryPoint, want stop) (err error) {
	var measured float64
	failed := 0
	for _, replica := range point.replicas {
		tally := replica.Measure(ctx, requests)
		share := tally.Percent(want.version)
		measured, failed = measured+share/float64(len(point.replicas)), failed+len(tally.Failures)
		if miss := math.Abs(share - want.percent); miss > tolerance || miss > 0 && math.Mod(want.percent, 100) == 0 || len(tally.Failures) > 0 {
			err = errors.Join(err, fmt.Errorf("%s through %s gives %s %.1f%% for %.0f%%, and %d requests failed", replica.URL, replica.Proxy.HTTP, want.version, share, want.percent, len(tally.Failures)))
		}
	}
	scheme, _, _ := strings.Cut(point.replicas[0].URL, ":")
	fmt.Printf("  %-17s %-6s %s   %s   %d\n", point.name, scheme, bar(want.percent), bar(measured), failed)
	return err
}

func bar(percent float64) string {
	const width = 20
	filled := int(math.Round(percent * width / 100))
	return fmt.Sprintf("%s%s %5.1f%%", strings.Repeat("█", filled), strings.Repeat("░", width-filled), percent)
}
