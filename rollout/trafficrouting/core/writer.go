package core

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/rollouts-edge/rollouts-edge/pkg/apis/routing"
)

const (
	// FieldManager names us in managedFields, where GitOps tools can be told to respect it.
	FieldManager = "rollouts-edge"

	// rounds is how many plans a write may take before it counts as failed: conflicts and hand-overs need more than one.
	rounds = 4
	// writeTimeout includes the time that client-go spends honouring a Retry-After.
	writeTimeout = 15 * time.Second
	// cleanUpAfter lets a busy API server tell the proxies of the last write that moved traffic, before it gets more.
	cleanUpAfter = 250 * time.Millisecond
)

// upkeep paces the writes that move no traffic, over all Rollouts, at the engine's default rate.
// After an upgrade every canary may need one, and all at once they would swamp an admission webhook.
var upkeep = flowcontrol.NewTokenBucketPassiveRateLimiter(40, 200)

const upkeepRetry = time.Second

// Client makes the API calls for one kind. Replies come in the form that the cache holds.
type Client[T Object] interface {
	Get(ctx context.Context, namespace, name string) (T, error)
	// Write carries a change out. The reply is nil if the object was deleted, which a Client may do in place of a patch.
	Write(ctx context.Context, change Change[T]) (T, error)
}

// ErrReplan is a Client's word that the plan was made on facts that no longer hold.
var ErrReplan = errors.New("the plan is out of date")

// Outcome is what converging on a target came to.
type Outcome struct {
	Objects int
	// OutOfStep counts what keeps the target from being reached.
	OutOfStep int
	Findings  []Finding
	// Failures has one error for each object that could not be written.
	Failures []error
	// Created, Updated and Deleted name the objects whose writes moved, or may move, traffic.
	Created, Updated, Deleted []string
	RetryAfter                time.Duration
	// Unwritten names the objects that have yet to take a write, each with its kind.
	Unwritten []string
	// Writing is whether writes are on their way, apart from those that have hung for a while.
	Writing bool
	// ServedBy is the plan's.
	ServedBy ServedBy
	// Unread is the plan's.
	Unread bool
}

// Verified reports whether every entry point holds the target.
func (o Outcome) Verified() bool { return o.OutOfStep == 0 }

// Done reports whether nothing is left to write, now or later.
func (o Outcome) Done() bool { return o.Verified() && !o.Writing && o.RetryAfter == 0 }

// Writer applies plans for one router.
type Writer[T Object] struct {
	Router, Kind string
	Cache        *Cache[T]
	Client       Client[T]
	// Concurrency bounds the writes in flight for one Rollout. Rollouts do not share it.
	Concurrency int
	// Remedy says how to stop another controller from undoing our writes.
	Remedy string
}

// Write hands the executor those of a plan's writes that are due, and waits for none. One object's failure
// or delay never stops another's write. When ctx ends, writes in flight finish and no more start.
func (w *Writer[T]) Write(ctx context.Context, history *History, plan func() Plan[T]) Outcome {
	state := history.executor.recall()
	current, now := plan(), time.Now()
	for _, end := range state.finished {
		history.account(end, w.Router, now)
	}
	out := Outcome{Objects: current.Objects, RetryAfter: current.RetryAfter, ServedBy: current.ServedBy, Unread: current.Unread}

	var jobs, cleanups []job
	var open []Change[T]
	for _, change := range current.Changes {
		name := change.Subject().GetName()
		last, known := state.last[name]
		_, flying := state.flying[name]
		delete(state.last, name)
		if change.Cleanup && state.steering {
			continue // it would take the API server's time from an abort
		}
		if pause := history.steered.Add(cleanUpAfter).Sub(now); change.Cleanup && pause > 0 {
			out.RetryAfter = Sooner(out.RetryAfter, pause)
			continue
		}
		wait := history.wait(name, change.Intent, now)
		switch {
		case !known:
		case !isNil(change.Before) && !isNil(change.After) && undoneByAdmission(change.Before, change.After, last):
			if change.SteersAlike {
				continue
			}
			wait, change.Intent = last.retryAt.Sub(now), ""
			current.Findings = append(current.Findings, w.rewritten(change))
		case last.err != nil && reflect.DeepEqual(last.after, afterOf(change)):
			wait = last.retryAt.Sub(now)
			if last.failed {
				out.Failures = append(out.Failures, fmt.Errorf("%s %q: %w", w.Kind, name, last.err))
			}
		case last.err == nil && (isNil(change.Before) || change.Before.GetResourceVersion() == last.resourceVersion):
			// Our own write calls for the next one. A few in a row are a hand-over, and more are a loop.
			if history.executor.retries.NumRequeues(name) > 2*rounds {
				wait = max(wait, last.at.Add(stallAfter).Sub(now))
			}
		case !flying:
			history.executor.forget(name)
		}
		if change.SteersAlike && !flying && wait <= 0 && !upkeep.TryAccept() {
			out.RetryAfter = Sooner(out.RetryAfter, upkeepRetry)
			continue
		}
		open = append(open, change)
		switch {
		case flying:
		case wait > 0 || ctx.Err() != nil:
			out.RetryAfter = Sooner(out.RetryAfter, max(wait, firstRetry))
		case change.Cleanup:
			cleanups = append(cleanups, w.job(ctx, change))
		default:
			jobs = append(jobs, w.job(ctx, change))
		}
	}
	for name := range state.last {
		if _, flying := state.flying[name]; !flying {
			history.executor.forget(name)
		}
	}
	out.Writing = history.executor.submit(slices.Concat(jobs, cleanups), w.Concurrency)

	current.Changes = open
	w.conclude(&out, history, current, state.flying, now)
	return out
}

func afterOf[T Object](change Change[T]) metav1.Object {
	if isNil(change.After) {
		return nil
	}
	return change.After
}

func (w *Writer[T]) job(ctx context.Context, change Change[T]) job {
	return job{
		name: change.Subject().GetName(), after: afterOf(change), creates: isNil(change.Before), cleanup: change.Cleanup, intent: change.Intent,
		send: func() (string, error) {
			if ctx.Err() != nil {
				return "", fmt.Errorf("%w: %w", ErrReplan, ctx.Err())
			}
			reply, err := w.send(ctx, change)
			if err != nil || isNil(reply) {
				return "", err
			}
			return reply.GetResourceVersion(), nil
		},
	}
}

func (w *Writer[T]) rewritten(change Change[T]) Finding {
	name := change.Subject().GetName()
	finding := Refused(w.Kind, routing.Ref{Name: name},
		"comes back from each write with other weights, paths or backends than were sent; exempt it from the admission webhook or policy that changes them")
	if change.Cleanup {
		finding.Effect = Advise
	}
	return finding
}

// conclude says what stands between the objects and the target. That includes an earlier plan's write which may yet land.
func (w *Writer[T]) conclude(out *Outcome, history *History, last Plan[T], flying map[string]job, now time.Time) {
	behind := last.behind()
	for name, work := range flying {
		if !work.cleanup {
			behind[name] = true
		}
	}
	out.Findings, out.OutOfStep = last.Findings, len(behind)
	for name, unwritten := range behind {
		if unwritten {
			out.Unwritten = append(out.Unwritten, fmt.Sprintf("%s %q", w.Kind, name))
		}
	}
	slices.Sort(out.Unwritten)
	for _, name := range slices.Sorted(slices.Values(history.contested(now))) {
		out.Findings = append(out.Findings, Finding{Effect: Advise, Reason: ReasonReverted, Object: name, Message: fmt.Sprintf(
			"something keeps undoing the writes to %s %q, so repairs now back off; %s", w.Kind, name, w.Remedy)})
	}
	if !out.Writing {
		out.Created, out.Updated, out.Deleted = history.created, history.updated, history.deleted
		history.created, history.updated, history.deleted = nil, nil, nil
	}
}

// OutOfStep counts the objects that keep the plan's target from being reached.
func (p *Plan[T]) OutOfStep() int { return len(p.behind()) }

// behind returns those objects, each with whether it still needs a write.
func (p *Plan[T]) behind() map[string]bool {
	behind := map[string]bool{}
	for _, finding := range p.Findings {
		if finding.Effect != Advise {
			behind[finding.Object] = false
		}
	}
	for _, change := range p.Changes {
		if !change.Cleanup {
			behind[change.Subject().GetName()] = true
		}
	}
	return behind
}

func (w *Writer[T]) send(ctx context.Context, change Change[T]) (T, error) {
	// A request that is cut off may still be applied, later, behind the back of the next plan.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	subject := change.Subject()
	defer w.Cache.takeTurn(subject)()
	if cached := w.Cache.Get(subject.GetNamespace(), subject.GetName()); !isNil(change.Before) && !isNil(cached) && version(cached) > version(change.Before) {
		return cached, ErrReplan // it could only meet a conflict
	}
	start := time.Now()
	reply, err := w.Client.Write(ctx, change)
	writeSeconds.WithLabelValues(w.Router).Observe(time.Since(start).Seconds())
	switch {
	case err == nil && isNil(reply) && len(subject.GetFinalizers()) > 0:
		w.refresh(ctx, subject) // it is still there, and still served
	case err == nil && isNil(reply):
		w.Cache.drop(subject)
	case err == nil:
		w.Cache.put(reply)
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err) && !isNil(change.Before):
		w.refresh(ctx, subject)
		return reply, fmt.Errorf("%w: %w", ErrReplan, err)
	}
	return reply, err
}

func (w *Writer[T]) refresh(ctx context.Context, stale T) {
	fresh, err := w.Client.Get(ctx, stale.GetNamespace(), stale.GetName())
	if err == nil {
		w.Cache.put(fresh)
	} else if apierrors.IsNotFound(err) {
		w.Cache.drop(stale)
	}
}
