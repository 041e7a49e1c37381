package core

import "time"

const (
	freeRepairs    = 3
	firstBackOff   = time.Second
	longestBackOff = time.Minute
	// quietPeriod without a repair forgives the earlier ones.
	quietPeriod = 2 * longestBackOff
)

// History remembers one Rollout's writes to the objects of one router: those on their way, and
// the last to each object, to tell a repair from a change and to stop a fight with another controller.
// It is not safe for concurrent use.
type History struct {
	writes   map[string]lastWrite
	executor executor
	// steered is when a write last moved traffic.
	steered time.Time
	// created, updated and deleted gather the writes of one change, for one event.
	created, updated, deleted []string
}

// NewHistory returns a History that calls wake when it is time for another plan. wake must not block.
func NewHistory(wake func(after time.Duration)) *History {
	return &History{executor: executor{wake: wake}}
}

// Busy returns how long another plan for the same target should wait, since the last one is new and its writes are on their way.
func (h *History) Busy() time.Duration {
	if h == nil {
		return 0
	}
	h.executor.mu.Lock()
	defer h.executor.mu.Unlock()
	if h.executor.active == 0 {
		return 0
	}
	return max(0, time.Until(h.executor.submitted.Add(replanAfter)))
}

type lastWrite struct {
	intent  string
	at      time.Time
	repairs int
}

// wait returns how long a write must still be put off.
func (h *History) wait(name, intent string, now time.Time) time.Duration {
	last := h.writes[name]
	if intent == "" || last.intent != intent || last.repairs < freeRepairs {
		return 0
	}
	backOff := min(firstBackOff<<min(last.repairs-freeRepairs, 10), longestBackOff)
	return max(0, last.at.Add(backOff).Sub(now))
}

// account notes a write that has ended.
func (h *History) account(end result, router string, now time.Time) {
	if end.failed {
		writeErrors.WithLabelValues(router).Inc()
	}
	if end.err != nil {
		return
	}
	if h.wrote(end.name, end.intent, now) {
		driftRepairs.WithLabelValues(router).Inc()
	}
	if !end.cleanup {
		h.steered = end.at
	}
	switch {
	case end.cleanup:
	case end.creates:
		h.created = append(h.created, end.name)
	case end.resourceVersion == "":
		h.deleted = append(h.deleted, end.name)
	default:
		h.updated = append(h.updated, end.name)
	}
}

// wrote notes a write, and reports whether it was a repair.
func (h *History) wrote(name, intent string, now time.Time) bool {
	if intent == "" {
		delete(h.writes, name)
		return false
	}
	last, next := h.writes[name], lastWrite{intent: intent, at: now}
	if last.intent == intent {
		next.repairs = 1
		if now.Sub(last.at) < quietPeriod {
			next.repairs += last.repairs
		}
	}
	if h.writes == nil {
		h.writes = map[string]lastWrite{}
	}
	h.writes[name] = next
	return next.repairs > 0
}

// contested returns the objects that were repaired too often of late.
func (h *History) contested(now time.Time) []string {
	var names []string
	for name, last := range h.writes {
		if last.repairs >= freeRepairs && now.Sub(last.at) < quietPeriod {
			names = append(names, name)
		}
	}
	return names
}
