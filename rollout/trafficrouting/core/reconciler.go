package core

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"github.com/argoproj/argo-rollouts/rollout/trafficrouting"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
)

const writePoll = 10 * time.Millisecond

// Reconciler is a Router as a TrafficRoutingReconciler, for one pass of an engine that calls it directly.
//
// SetWeight writes the whole desired state. That includes the header rules, which a router derives from the
// Rollout's spec and status, since the engine's calls about them come only at certain moments.
type Reconciler struct {
	Context context.Context // the engine's interface has none
	Router  Router
	Pass    Pass
	// Report is told what each SetWeight came to.
	Report func(Outcome)

	headerStep bool
	outcome    Outcome
}

var _ trafficrouting.TrafficRoutingReconciler = (*Reconciler)(nil)

// Type names the router.
func (r *Reconciler) Type() string { return r.Router.Type() }

// SetWeight waits for its writes, since the engine may remove pods as soon as it returns.
func (r *Reconciler) SetWeight(weight int32, additional ...v1alpha1.WeightDestination) error {
	err := wait.PollUntilContextTimeout(r.Context, writePoll, writeTimeout, true, func(context.Context) (bool, error) {
		if r.Pass.History.Busy() > 0 {
			return false, nil
		}
		r.outcome = r.Router.Apply(r.Context, r.Pass, Target{Weight: weight, Additional: additional})
		return !r.outcome.Writing, nil
	})
	r.Report(r.outcome)
	// The engine asks VerifyWeight only about a setWeight step. Nothing but an error holds a header step.
	if r.headerStep && !r.outcome.Verified() && !Aborted(r.Pass.Rollout) {
		err = errors.Join(err, fmt.Errorf("%s does not have the header route on every entry point yet", r.Type()))
	}
	return errors.Join(append(r.outcome.Failures, err)...)
}

// VerifyWeight is true only when every entry point holds what SetWeight asked for.
func (r *Reconciler) VerifyWeight(int32, ...v1alpha1.WeightDestination) (*bool, error) {
	if r.Pass.Rollout.Status.CurrentStepIndex == nil {
		return nil, nil // there is no step to hold, and the engine would panic on a false
	}
	return ptr.To(r.outcome.Verified()), nil
}

// SetHeaderRoute leaves the rule to the SetWeight that follows it.
func (r *Reconciler) SetHeaderRoute(*v1alpha1.SetHeaderRoute) error {
	r.headerStep = true
	return nil
}

// RemoveManagedRoutes leaves the removal to the SetWeight that follows it.
func (*Reconciler) RemoveManagedRoutes() error { return nil }

// SetMirrorRoute is reached only when another router on the Rollout mirrors. Validation refuses the step otherwise.
func (*Reconciler) SetMirrorRoute(*v1alpha1.SetMirrorRoute) error { return nil }

// UpdateHash has nothing to do: the routers send traffic to Services, whose selectors the engine moves.
func (*Reconciler) UpdateHash(string, string, ...v1alpha1.WeightDestination) error { return nil }
