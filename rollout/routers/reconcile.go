package routers

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollouts-edge/rollouts-edge/internal/decision"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// reconcile decides on a Rollout's traffic, gives that to the routers, and reports. It is the one path to a write,
// and any watched change leads here, whether or not the engine makes a pass. It waits for no write: each one that ends brings it back.
func (s *Set) reconcile(ctx context.Context, name types.NamespacedName) (bool, error) {
	ro := s.Cached(name)
	if ro == nil || ro.DeletionTimestamp != nil {
		return s.finalize(ctx, name)
	}
	mem := s.remember(name)
	mem.deleted = false
	last, _ := mem.read(ro.UID)
	known := last
	handBacks := s.release(ctx, ro, mem)
	findings := findingsOf(handBacks)
	if s.NamesNoRouter(ro) {
		findings = append(findings, core.Finding{Reason: core.ReasonNoRouter, Message: core.NoRouterMessage})
	}

	if s.Serves(ro) {
		known.reconciled = s.decideAndSteer(ctx, ro, mem, known, handBacks)
	} else {
		known.reconciled = reconciled{decidedAt: time.Now(), status: last.status.Unserved(findings, time.Now())}
	}
	s.ask(ctx, ro, known)
	mem.events.Confirmed(ro, known.decision.Report.AbortConfirmed, known.confirmation.Last, known.decidedAt)
	mem.events.Skipped(ro, last.status, known.status)
	mem.events.Warn(ro, append(findings, known.decision.Report.Findings...), known.observed.Writing() || s.Serves(ro) && known.decision.Desired.Action == decision.Leave)
	mem.update(ro.UID, func(next *state) {
		next.reconciled = known.reconciled
		if subject := known.decision.Probe.Subject; subject != next.answer.Subject {
			next.answer = decision.Endpoints{Subject: subject, Since: known.decidedAt}
			s.probes.Forget(name)
			s.probes.Add(name)
		}
		close(mem.published)
		mem.published = make(chan struct{})
	})
	s.reports.Add(name)
	if len(known.decision.Resizes) > 0 {
		s.scaleDowns.Add(name)
	}
	if s.Serves(ro) && !reflect.DeepEqual(last.decision.Verdict, known.decision.Verdict) {
		s.config.Queue.AddAfter(name.String(), 0)
	}
	return true, nil
}

// decideAndSteer decides, gives that to the routers, and decides again on what came of it.
func (s *Set) decideAndSteer(ctx context.Context, ro *v1alpha1.Rollout, mem *memory, known state, handBacks map[string]core.Outcome) reconciled {
	known.endpoints = known.answer
	waited := known.decision.Verdict.Waiting
	snapshot, now := s.snapshot(ro, known), time.Now()
	known.decision = decision.Decide(snapshot, now)
	if desired := known.decision.Desired; desired.Action != decision.Leave && known.decision.Question.Lead == 0 {
		outcomes, inStep := s.steer(ctx, snapshot, mem, desired)
		// What a router that was taken out has yet to hand back still carries traffic.
		for router, outcome := range handBacks {
			outcomes[router], inStep = outcome, inStep && outcome.Verified()
		}
		snapshot.Confirmation = s.config.Proxies.Answer(nameOf(ro), servedBy(outcomes))
		known.confirmation = snapshot.Confirmation
		now = time.Now()
		snapshot.Observed = snapshot.Observe(desired, outcomes, inStep, now)
		known.observed, known.decision = snapshot.Observed, decision.Decide(snapshot, now)
		if !known.decision.Desired.Equal(desired) {
			s.reconciles.Add(nameOf(ro)) // a wait has run out meanwhile
		}
	}
	s.retry(nameOf(ro), known.decision.RetryAfter)
	known.status = known.status.Next(ro, known.decision, now)
	known.progress = snapshot.Progress(known.progress, known.decision, known.status.Held != "", now)
	known.decidedAt = now
	if waited || known.decision.Verdict.Waiting {
		known.waitedUntil = now
	}
	return known.reconciled
}

// steer gives the desired traffic to each router that the Rollout names.
func (s *Set) steer(ctx context.Context, snapshot decision.Snapshot, mem *memory, desired decision.Desired) (outcomes map[string]core.Outcome, inStep bool) {
	ro := snapshot.Rollout
	outcomes, inStep = map[string]core.Outcome{}, true
	for _, router := range s.Of(ro) {
		last := snapshot.Observed.Outcomes[router.Type()]
		if busy := mem.histories[router.Type()].Busy(); busy > 0 && len(last.Unwritten) > 0 && desired.Equal(snapshot.Observed.Desired) {
			outcomes[router.Type()], inStep = last, false
			s.retry(nameOf(ro), busy)
			continue
		}
		outcome := s.call(ro, mem, router, fmt.Sprint("weight ", desired.Weight), func(pass core.Pass) core.Outcome {
			if desired.Action == decision.Withdraw {
				return router.Withdraw(ctx, pass)
			}
			pass.CanaryReady, pass.Pods = desired.CanaryReady, snapshot.ReadyPods()
			return router.Apply(ctx, pass, desired.Target)
		})
		outcomes[router.Type()], inStep = outcome, inStep && outcome.Verified()
	}
	return outcomes, inStep
}

// release has each router that the Rollout does not name hand back what it holds. It returns, by router, the outcomes of those that are not done.
func (s *Set) release(ctx context.Context, ro *v1alpha1.Rollout, mem *memory) map[string]core.Outcome {
	open := map[string]core.Outcome{}
	for _, router := range s.List {
		if router.Named(ro) || ro.UID == "" && !router.Outlives(nameOf(ro)) {
			continue
		}
		outcome := s.call(ro, mem, router, "back to stable", func(pass core.Pass) core.Outcome { return router.Release(ctx, pass) })
		if outcome.Done() {
			router.Forget(nameOf(ro))
		} else {
			open[router.Type()] = outcome
		}
	}
	return open
}

func findingsOf(outcomes map[string]core.Outcome) (findings []core.Finding) {
	for _, router := range slices.Sorted(maps.Keys(outcomes)) {
		findings = append(findings, decision.Findings(outcomes[router])...)
	}
	return findings
}

// call runs one router, whose panic stops no other.
func (s *Set) call(ro *v1alpha1.Rollout, mem *memory, router core.Router, aim string, run func(core.Pass) core.Outcome) (outcome core.Outcome) {
	name := nameOf(ro)
	if mem.histories[router.Type()] == nil {
		mem.histories[router.Type()] = core.NewHistory(func(after time.Duration) { s.reconciles.AddAfter(name, after) })
	}
	err := core.Recovering(func() error {
		outcome = run(core.Pass{Rollout: ro, History: mem.histories[router.Type()]})
		return nil
	})
	if err != nil {
		outcome = core.Outcome{OutOfStep: 1, Failures: []error{err}}
	}
	if len(outcome.Failures) > 0 && outcome.RetryAfter == 0 {
		outcome.RetryAfter = failureRetry
	}
	s.retry(name, outcome.RetryAfter)
	mem.events.Wrote(ro, router, aim, outcome)
	return outcome
}

// failureRetry is for a router that fails and names no time for another try.
const failureRetry = 2 * time.Second

func (s *Set) retry(name types.NamespacedName, after time.Duration) {
	if after > 0 {
		s.reconciles.AddAfter(name, after)
	}
}

// finalize releases what a deleted Rollout holds. One that our cache lacks may have moved to another controller instance, so the API server decides.
func (s *Set) finalize(ctx context.Context, name types.NamespacedName) (bool, error) {
	s.config.Proxies.Forget(name)
	outlives := slices.ContainsFunc(s.List, func(router core.Router) bool { return router.Outlives(name) })
	if outlives {
		mem := s.remember(name)
		if !mem.deleted {
			live, err := s.config.Argo.Rollouts(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
			if err != nil && !apierrors.IsNotFound(err) {
				return false, fmt.Errorf("checking whether the Rollout is deleted: %w", err)
			}
			mem.deleted = err != nil || live.DeletionTimestamp != nil
		}
		if mem.deleted {
			ro := &v1alpha1.Rollout{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}}
			open := s.release(ctx, ro, mem)
			if mem.events.Warn(ro, findingsOf(open), false); len(open) > 0 {
				return true, nil
			}
		}
	}
	for _, router := range s.List {
		router.Forget(name)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.rollouts, name)
	return true, nil
}
