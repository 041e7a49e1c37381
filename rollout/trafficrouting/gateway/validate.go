package gateway

import (
	"slices"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// Validate implements core.Router. Of two routers that a block names, the one for HTTPRoutes answers.
func (r *router) Validate(ro *v1alpha1.Rollout, others core.Features) field.ErrorList {
	s, _ := specOf(ro)
	if r.kind != httpRoutes && httpRoutes.namedIn(s) {
		return nil
	}
	errs := checkSpec(ro)
	if len(errs) > 0 {
		return errs
	}
	if canary := ro.Spec.Strategy.Canary; canary.PingPong == nil || canary.StableService != "" || canary.CanaryService != "" {
		errs = core.RequireServices(ro, "A Gateway API route")
	}
	headerRoutes := slices.ContainsFunc(s.refs(), func(each ref) bool { return each.headerRoutes })
	var weight int32
	for path, step := range core.Steps(ro) {
		if step.SetWeight != nil {
			weight = *step.SetWeight
		}
		switch {
		case step.SetHeaderRoute == nil:
		case headerRoutes:
			_, faults := conditionsOf(core.HeaderRouteOf(path, step))
			errs = append(errs, faults...)
		case !others.HeaderRoutes:
			errs = append(errs, field.Forbidden(path.Child("setHeaderRoute"),
				"no route takes header routes; set useHeaderRoutes: true on one under httpRoutes or grpcRoutes, or remove the step"))
		}
		if step.SetMirrorRoute != nil && !others.Mirror {
			errs = append(errs, field.Forbidden(path.Child("setMirrorRoute"), "traffic is not mirrored on Gateway API routes; remove the setMirrorRoute step, or add a router that can"))
		}
		errs = append(errs, core.CheckExperimentTotal(ro, step, weight, path.Child("experiment", "templates"))...)
	}
	return errs
}
