package routers

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	logutil "github.com/argoproj/argo-rollouts/utils/log"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollouts-edge/rollouts-edge/internal/decision"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

const (
	reasonUpdated        = "RoutingUpdated"
	reasonSkipped        = "HeldStepSkipped"
	reasonAbortConfirmed = "AbortConfirmed"

	// An event lists this many objects or messages, and counts the rest.
	namesPerEvent    = 5
	messagesPerEvent = 10
)

// announce sends one event for all that a router wrote.
func (s *Set) announce(ro *v1alpha1.Rollout, router core.Router, aim string, outcome core.Outcome) {
	var done []string
	for _, writes := range []struct {
		verb  string
		names []string
	}{{"created", outcome.Created}, {"updated", outcome.Updated}, {"deleted", outcome.Deleted}} {
		if names := slices.Compact(slices.Sorted(slices.Values(writes.names))); len(names) > 0 {
			done = append(done, writes.verb+" "+core.Some(names, namesPerEvent, ", "))
		}
	}
	if len(done) > 0 {
		s.event(ro, corev1.EventTypeNormal, reasonUpdated, fmt.Sprintf("%s, %s: %s", router.Type(), aim, strings.Join(done, "; ")))
	}
}

// announceAbort says, once for each abort, that the last proxy has stopped serving the aborted revision.
func (s *Set) announceAbort(ro *v1alpha1.Rollout, r *reconciled) {
	switch {
	case !core.Aborted(ro):
		r.abortedAt, r.abortTold = time.Time{}, false
	case r.abortedAt.IsZero():
		r.abortedAt = r.decidedAt
	case r.decision.Report.AbortConfirmed && !r.abortTold:
		r.abortTold = true
		s.event(ro, corev1.EventTypeNormal, reasonAbortConfirmed, fmt.Sprintf("every proxy has stopped serving the aborted version; the last was %s, %s after the abort",
			r.confirmation.Last, r.decidedAt.Sub(r.abortedAt).Round(100*time.Millisecond)))
	}
}

// warn sends one Warning for each reason with findings that are not yet known. A finding that goes away and comes back is news again.
func (s *Set) warn(ro *v1alpha1.Rollout, mem *memory, last, next state, findings []core.Finding) {
	// The engine passes no step that is held, so this was the user.
	if was, is := last.place, next.place; last.held != "" && !was.aborted && !is.aborted && was.revision == is.revision && was.steps == is.steps && (is.step > was.step || is.full && !was.full) {
		s.event(ro, corev1.EventTypeWarning, reasonSkipped, fmt.Sprintf("promote has passed step %d while it was held: %s", was.step, last.held))
	}

	// Until the routers have answered, what was known stays known, and failures wait to be told together.
	partial := next.observed.Writing() || s.Serves(ro) && next.decision.Desired.Action == decision.Leave
	current, news := map[string]bool{}, map[string][]string{}
	if partial {
		maps.Copy(current, mem.warned)
	}
	for _, finding := range append(findings, next.decision.Report.Findings...) {
		if finding.Effect == core.Wait || current[finding.Message] || partial && finding.Reason == core.ReasonFailed {
			continue
		}
		if current[finding.Message] = true; !mem.warned[finding.Message] {
			news[finding.Reason] = append(news[finding.Reason], finding.Message)
		}
	}
	mem.warned = current
	for _, reason := range slices.Sorted(maps.Keys(news)) {
		s.event(ro, corev1.EventTypeWarning, reason, core.Some(news[reason], messagesPerEvent, ". "))
	}
}

// event logs a message, and records it unless the Rollout is gone. The message is never a format.
func (s *Set) event(ro *v1alpha1.Rollout, kind, reason, message string) {
	entry := logutil.WithRollout(ro).WithField("event_reason", reason)
	if kind == corev1.EventTypeWarning {
		entry.Warn(message)
	} else {
		entry.Info(message)
	}
	if ro.UID != "" {
		s.config.Recorder.Event(ro, kind, reason, message)
	}
}
