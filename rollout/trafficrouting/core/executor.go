package core

import (
	"errors"
	"maps"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
)

const (
	// stallAfter is how long a write may be unanswered before it gives its place to the next one.
	stallAfter = time.Second
	// replanAfter is how long news of one object waits for the other writes to end, so that one plan serves for all.
	replanAfter = 200 * time.Millisecond

	firstRetry, lastRetry = 50 * time.Millisecond, 10 * time.Second
)

// job is one write, whatever the kind of its object.
type job struct {
	name string
	// after is nil for a delete.
	after            metav1.Object
	creates, cleanup bool
	intent           string
	send             func() (resourceVersion string, err error)
}

// result is how an object's last write ended.
type result struct {
	job
	// resourceVersion is "" if the object was deleted.
	resourceVersion string
	err             error
	// failed is false for an error that the next plan may well put right.
	failed bool
	// at is when it ended, and retryAt when the same write may be sent again.
	at, retryAt time.Time
}

// executor sends one Rollout's writes to one router's objects: one at a time to
// each object, and in parallel across objects. The zero value is ready to use.
type executor struct {
	mu sync.Mutex
	// wake is told when it is time for another plan. It must not block.
	wake  func(after time.Duration)
	limit int

	waiting []job
	flying  map[string]job
	// active counts the writes in flight that have not stalled.
	active int
	plans  int
	// submitted is when the last plan's writes began.
	submitted time.Time

	last     map[string]result
	finished []result // since the last plan
	retries  workqueue.TypedRateLimiter[string]
}

// progress is the executor's state at the start of a plan.
type progress struct {
	flying   map[string]job
	last     map[string]result
	finished []result
	// steering is whether writes that move traffic are on their way. If so, another plan is sure to follow.
	steering bool
}

// recall drops the writes that have not been sent, since the next plan replaces them.
// It comes before that plan, which may or may not see what the writes in flight do.
func (e *executor) recall() progress {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.flying == nil {
		e.flying, e.last = map[string]job{}, map[string]result{}
		e.retries = workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRetry, lastRetry)
	}
	e.waiting = nil
	e.plans++
	state := progress{flying: maps.Clone(e.flying), last: maps.Clone(e.last), finished: e.finished}
	for _, work := range e.flying {
		state.steering = state.steering || e.active > 0 && !work.cleanup
	}
	e.finished = nil
	return state
}

// forget drops what is known of an object's last write, once the plan no longer asks for the same.
func (e *executor) forget(name string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.last, name)
	e.retries.Forget(name)
}

// submit starts a plan's writes, and reports whether any write is on its way or has ended unseen by that plan.
func (e *executor) submit(jobs []job, limit int) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.waiting, e.limit, e.submitted = jobs, max(1, limit), time.Now()
	e.fill()
	return e.active > 0 || len(e.finished) > 0
}

func (e *executor) fill() {
	for ; len(e.waiting) > 0 && e.active < e.limit; e.waiting = e.waiting[1:] {
		e.active++
		e.flying[e.waiting[0].name] = e.waiting[0]
		go e.run(e.waiting[0], e.plans)
	}
}

func (e *executor) run(work job, plan int) {
	stall := time.AfterFunc(stallAfter, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.giveWay()
	})
	end := result{job: work}
	end.err = Recovering(func() (err error) {
		end.resourceVersion, err = work.send()
		return err
	})

	e.mu.Lock()
	defer e.mu.Unlock()
	end.at = time.Now()
	end.retryAt = end.at.Add(e.retries.When(work.name))
	end.failed = end.err != nil && (!errors.Is(end.err, ErrReplan) || e.retries.NumRequeues(work.name) >= rounds)
	e.last[work.name], e.finished = end, append(e.finished, end)
	delete(e.flying, work.name)
	switch {
	case !stall.Stop():
		e.wake(0)
	case end.err != nil || plan != e.plans:
		e.wake(replanAfter)
		fallthrough
	default:
		e.giveWay()
	}
}

func (e *executor) giveWay() {
	e.active--
	if e.fill(); e.active == 0 {
		e.wake(0)
	}
}
