package core

import (
	"context"
	"errors"
	"slices"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"k8s.io/utils/ptr"
)

// PlanReconciler implements the engine's TrafficRoutingReconciler on a planner and a writer.
//
// SetWeight writes the whole desired state, header rules included, which a
// planner derives from the Rollout's spec and status. The engine's calls about
// managed routes come only at certain moments, and not at all while stable is
// short of pods, so they are no basis for state and have nothing left to do.
type PlanReconciler[T Object] struct {
	ctx     context.Context // the engine's interface has no context
	writer  *Writer[T]
	history *History
	plan    func(Target) Plan[T]

	target  *Target
	outcome Outcome
}

// NewPlanReconciler returns a reconciler for one pass.
func NewPlanReconciler[T Object](ctx context.Context, writer *Writer[T], history *History, plan func(Target) Plan[T]) *PlanReconciler[T] {
	return &PlanReconciler[T]{ctx: ctx, writer: writer, history: history, plan: plan}
}

// Equal reports whether two targets ask for the same traffic.
func (t Target) Equal(u Target) bool {
	return t.Weight == u.Weight && slices.Equal(t.Additional, u.Additional)
}

// Type names the router.
func (r *PlanReconciler[T]) Type() string { return r.writer.Router }

// SetWeight writes every object that differs, and returns all failures together. See Writer.Converge for whether it waits.
func (r *PlanReconciler[T]) SetWeight(weight int32, additional ...v1alpha1.WeightDestination) error {
	target := Target{Weight: weight, Additional: additional}
	r.target = &target
	r.outcome = r.writer.Converge(r.ctx, r.history, func() Plan[T] { return r.plan(target) })
	return errors.Join(r.outcome.Failures...)
}

// VerifyWeight is true only when every entry point holds the weight.
func (r *PlanReconciler[T]) VerifyWeight(weight int32, additional ...v1alpha1.WeightDestination) (*bool, error) {
	target := Target{Weight: weight, Additional: additional}
	if r.target != nil && r.target.Equal(target) {
		return ptr.To(r.outcome.Verified()), nil
	}
	plan := r.plan(target)
	return ptr.To(plan.OutOfStep() == 0), nil
}

// Outcome returns what the last SetWeight came to.
func (r *PlanReconciler[T]) Outcome() Outcome { return r.outcome }

// UpdateHash has nothing to do: our routers send traffic to Services, whose selectors the engine moves.
func (r *PlanReconciler[T]) UpdateHash(_, _ string, _ ...v1alpha1.WeightDestination) error {
	return nil
}

// SetHeaderRoute leaves the rule to the SetWeight that follows it.
func (r *PlanReconciler[T]) SetHeaderRoute(*v1alpha1.SetHeaderRoute) error { return nil }

// RemoveManagedRoutes leaves the removal to the SetWeight that follows it.
func (r *PlanReconciler[T]) RemoveManagedRoutes() error { return nil }

// SetMirrorRoute is reached only when another router on the Rollout mirrors; validation refuses the step otherwise.
func (r *PlanReconciler[T]) SetMirrorRoute(*v1alpha1.SetMirrorRoute) error { return nil }
