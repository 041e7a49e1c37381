// Package core is what the routers share: the vocabulary of
// a plan, a cache that sees our own writes, and the writer that applies plans.
//
// A router is a pure function from cached objects and a Target to a Plan. The
// writer applies the plan and plans again, so "verified" always means that a
// fresh plan over the API server's replies had nothing left to change.
package core

import (
	"context"
	"slices"
	"time"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Target is the traffic that a Rollout asks for.
type Target struct {
	// Weight is the canary's weight, out of the Rollout's maxTrafficWeight.
	Weight int32
	// Additional holds an experiment's destinations, which come out of stable's share.
	Additional []v1alpha1.WeightDestination
}

// Equal reports whether two targets ask for the same traffic.
func (t Target) Equal(u Target) bool {
	return t.Weight == u.Weight && slices.Equal(t.Additional, u.Additional)
}

// Features are the things beyond a weight that a router may provide.
type Features struct {
	HeaderRoutes, Mirror, Experiments, PingPong bool
}

// Or returns what either side provides.
func (f Features) Or(g Features) Features {
	return Features{f.HeaderRoutes || g.HeaderRoutes, f.Mirror || g.Mirror, f.Experiments || g.Experiments, f.PingPong || g.PingPong}
}

// Pass is one reconciliation of one Rollout.
type Pass struct {
	Rollout *v1alpha1.Rollout
	// CanaryReady is whether the canary Service leads to a ready pod of the new revision.
	CanaryReady bool
	// Pods has the ready pods behind each of the Rollout's Services, where that is known.
	Pods map[string]int32
	// History outlives the pass. A preview needs none.
	History *History
}

// Router is one kind of entry point, for all Rollouts.
type Router interface {
	// Type names the router in logs and metrics.
	Type() string
	// Plugin returns the key of the router's block under trafficRouting.plugins, or "". Routers
	// with the same key serve one block, and lend each other no features.
	Plugin() string
	// Named reports whether the Rollout has this router's block, valid or not.
	Named(ro *v1alpha1.Rollout) bool
	// Features returns what the router provides beyond a weight.
	Features() Features
	// Validate returns the faults of the spec alone, given what the Rollout's other routers provide.
	Validate(ro *v1alpha1.Rollout, others Features) field.ErrorList
	// Preview plans without writing. The spec must be valid.
	Preview(ctx context.Context, pass Pass, target Target) Preview
	// Apply starts the writes that bring every entry point to the target, and waits for none. The spec must be valid.
	Apply(ctx context.Context, pass Pass, target Target) Outcome
	// Withdraw sends all traffic to stable on every object that the Rollout holds. It does not read the router's block.
	Withdraw(ctx context.Context, pass Pass) Outcome
	// Release gives up every object that the Rollout holds. It does not read the router's block.
	Release(ctx context.Context, pass Pass) Outcome
	// Outlives reports whether objects stay changed after this Rollout's deletion, unless they are released.
	Outlives(rollout types.NamespacedName) bool
	// Forget says that a Rollout is gone, or names the router no more, so that what was watched for it need not be.
	Forget(rollout types.NamespacedName)
	// Interests returns the keys of the objects whose changes matter to the Rollout.
	Interests(ro *v1alpha1.Rollout) []Key
	// Run watches until ctx ends, and calls changed with the keys of each object that changes.
	Run(ctx context.Context, changed func(keys []Key))
}

// Preview is a plan as a person reads it.
type Preview struct {
	Findings []Finding
	// Entries describes each entry point as it is now.
	Entries []Entry
	// Writes holds the objects as they would be written.
	Writes []runtime.Object
}

// Entry is the present state of one Ingress or Route.
type Entry struct {
	Kind, Name string
	Hosts      []string
	// Percent is the canary's share as written, or nil when there is no object to read it from.
	Percent *float64
	// Header describes the header rule in force.
	Header string
}

// Sooner returns the shorter of two waits, where zero means no wait is asked for.
func Sooner(a, b time.Duration) time.Duration {
	if a == 0 || (b > 0 && b < a) {
		return b
	}
	return a
}
