// Package proxies asks the proxies that the operator has named whether they serve what was written.
//
// It writes a marker with a new token after the weights, and asks each proxy for that token. One token covers
// every write before it, however many there were. Nothing is written or asked until a Rollout waits for an answer.
package proxies

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/rollouts-edge/rollouts-edge/internal/decision"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// Config is what a Confirmer works with.
type Config struct {
	Fleets []Fleet
	// Kinds are all that may have left markers.
	Kinds   []*core.ProxyKind
	Kube    kubernetes.Interface
	Dynamic dynamic.Interface
	// Home is where the controller runs, and Namespace the one that it serves, or "" for all.
	Home, Namespace, InstanceID string
}

// Confirmer keeps the markers that Rollouts wait on. None of its methods but Sweep waits for a call.
type Confirmer struct {
	Config
	metrics metrics

	mu      sync.Mutex
	markers map[types.NamespacedName]*marker
	// asking has the markers of each Rollout with an open question.
	asking map[types.NamespacedName][]*marker
}

// marker is one marker, the Rollouts that wait on it, and what its proxies have answered. The Confirmer's mutex guards it.
type marker struct {
	fleet Fleet
	core.Marker
	askers map[types.NamespacedName]*asker
	// asked wakes the marker's goroutine.
	asked chan struct{}

	// confirmed is when until last moved, which waited for the proxy in last.
	until, confirmed time.Time
	last             string
	lags             []lag
}

type asker struct {
	// written is zero while there is nothing to confirm. since is when it was first asked for.
	written, since time.Time
	wake           func()
}

// lag is a proxy that lacks the newest token, or with no address a fault that keeps all from confirming.
type lag struct {
	decision.Lag
	address string
	loaded  time.Time
}

// New returns a Confirmer.
func New(config Config) *Confirmer {
	return &Confirmer{Config: config, metrics: newMetrics(config.Fleets), markers: map[types.NamespacedName]*marker{}, asking: map[types.NamespacedName][]*marker{}}
}

// Confirms reports whether the operator has named any proxy.
func (c *Confirmer) Confirms() bool { return len(c.Fleets) > 0 }

func (f Fleet) serves(served core.ServedBy) metav1.Object {
	if like := served[f.String()]; like != nil {
		return like
	}
	return served[f.kind.Kind+"/"]
}

// Answer returns what is known of the proxies that serve a Rollout, or have done since its question was opened.
func (c *Confirmer) Answer(rollout types.NamespacedName, served core.ServedBy) (answer decision.Confirmation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	markers := c.asking[rollout]
	for i, m := range markers {
		answer.Asked = true
		if i == 0 || m.until.Before(answer.Until) {
			answer.Until = m.until
		}
		if written := m.askers[rollout].written; m.until.Before(written) {
			for _, each := range m.lags {
				if each.loaded.Before(written) {
					answer.Behind = append(answer.Behind, each.Lag)
				}
			}
		}
	}
	if len(markers) > 0 {
		answer.Last = slices.MaxFunc(markers, func(a, b *marker) int { return a.confirmed.Compare(b.confirmed) }).last
	}
	for _, fleet := range c.Fleets {
		if fleet.serves(served) != nil && !slices.ContainsFunc(markers, func(m *marker) bool { return m.fleet.String() == fleet.String() }) {
			answer.Asked, answer.Until = true, time.Time{}
		}
	}
	slices.SortFunc(answer.Behind, func(a, b decision.Lag) int { return strings.Compare(a.Message, b.Message) })
	return answer
}

// Ask has the proxies that serve a Rollout asked for all that was written up to a time, until ctx ends or Forget is called.
// It calls wake when the answer changes.
func (c *Confirmer) Ask(ctx context.Context, ro *v1alpha1.Rollout, served core.ServedBy, written time.Time, wake func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	rollout := types.NamespacedName{Namespace: ro.Namespace, Name: ro.Name}
	for _, fleet := range c.Fleets {
		like := fleet.serves(served)
		if like == nil {
			continue
		}
		name := c.markerName(fleet, ro)
		m := c.markers[name]
		if m == nil {
			m = &marker{fleet: fleet, askers: map[types.NamespacedName]*asker{}, asked: make(chan struct{}, 1)}
			c.markers[name] = m
			go c.follow(ctx, name, m)
		}
		if m.Marker = c.describe(fleet, ro, like); m.askers[rollout] == nil {
			m.askers[rollout], c.asking[rollout] = &asker{wake: wake}, append(c.asking[rollout], m)
		}
	}
	for _, m := range c.asking[rollout] {
		if each := m.askers[rollout]; !each.written.Equal(written) {
			each.written, each.since = written, time.Now()
			if m.nudge(); !written.IsZero() && !m.until.Before(written) {
				wake() // another Rollout's token has covered it
			}
		}
	}
}

// Forget closes a Rollout's question. A marker goes with its last Rollout.
func (c *Confirmer) Forget(rollout types.NamespacedName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.asking[rollout] {
		delete(m.askers, rollout)
		m.nudge()
	}
	delete(c.asking, rollout)
}

func (m *marker) nudge() {
	select {
	case m.asked <- struct{}{}:
	default:
	}
}

// wanted returns the latest write that a Rollout waits on.
func (m *marker) wanted() (latest time.Time) {
	for each := range maps.Values(m.askers) {
		if each.written.After(latest) {
			latest = each.written
		}
	}
	return latest
}

// confirm notes that every proxy has loaded what was written before a time.
func (c *Confirmer) confirm(m *marker, until time.Time, last string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !until.After(m.until) {
		return
	}
	for _, each := range m.askers {
		if each.written.After(m.until) && !each.written.After(until) {
			c.metrics.seconds.WithLabelValues(m.fleet.String()).Observe(time.Since(each.since).Seconds())
			each.wake()
		}
	}
	m.until, m.last, m.confirmed = until, last, time.Now()
}

func (c *Confirmer) report(m *marker, lags []lag) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.Equal(m.lags, lags) {
		return
	}
	m.lags = lags
	for _, each := range m.askers {
		if each.written.After(m.until) {
			each.wake()
		}
	}
}
