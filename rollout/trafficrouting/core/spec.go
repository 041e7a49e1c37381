package core

import (
	"fmt"
	"iter"
	"slices"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	rolloututil "github.com/argoproj/argo-rollouts/utils/rollout"
	"github.com/argoproj/argo-rollouts/utils/weightutil"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/rollouts-edge/rollouts-edge/pkg/apis/routing"
)

// Services returns a Service, or nil when it is not known.
type Services func(namespace, name string) *corev1.Service

// CachedServices looks Services up in an informer's cache.
func CachedServices(lister corelisters.ServiceLister) Services {
	return func(namespace, name string) *corev1.Service {
		service, _ := lister.Services(namespace).Get(name) // a lister's only error is NotFound
		return service
	}
}

// Aborted reports whether a release is under abort. The flag can linger on a Rollout that has nothing to abort.
func Aborted(ro *v1alpha1.Rollout) bool {
	return ro.Status.Abort && !rolloututil.IsFullyPromoted(ro)
}

// Releasing reports whether a new revision is on its way to replace a stable one, and not aborted.
func Releasing(ro *v1alpha1.Rollout) bool {
	return ro.Status.StableRS != "" && !rolloututil.IsFullyPromoted(ro) && !ro.Status.Abort
}

// Steps yields the canary steps with their field paths.
func Steps(ro *v1alpha1.Rollout) iter.Seq2[*field.Path, v1alpha1.CanaryStep] {
	return func(yield func(*field.Path, v1alpha1.CanaryStep) bool) {
		for i, step := range ro.Spec.Strategy.Canary.Steps {
			if !yield(routing.CanaryPath().Child("steps").Index(i), step) {
				return
			}
		}
	}
}

// ExperimentWeights returns the weights above zero of a step's experiment templates.
func ExperimentWeights(step v1alpha1.CanaryStep) []int32 {
	if step.Experiment == nil {
		return nil
	}
	var weights []int32
	for _, template := range step.Experiment.Templates {
		if template.Weight != nil && *template.Weight > 0 {
			weights = append(weights, *template.Weight)
		}
	}
	return weights
}

// CheckExperimentTotal refuses an experiment step whose weights, with the canary's, come to more than the whole.
func CheckExperimentTotal(ro *v1alpha1.Rollout, step v1alpha1.CanaryStep, canaryWeight int32, path *field.Path) field.ErrorList {
	weights, total := ExperimentWeights(step), int64(canaryWeight)
	for _, weight := range weights {
		total += int64(weight)
	}
	if limit := weightutil.MaxTrafficWeight(ro); len(weights) > 0 && total > int64(limit) {
		return field.ErrorList{field.Forbidden(path, fmt.Sprintf("with the canary these weights come to %d, out of %d; lower them", total, limit))}
	}
	return nil
}

// ServedExperiments drops the destinations that cannot take traffic.
func ServedExperiments[T Object](plan *Plan[T], all []v1alpha1.WeightDestination) []v1alpha1.WeightDestination {
	return slices.DeleteFunc(slices.Clone(all), func(destination v1alpha1.WeightDestination) bool {
		if destination.Weight > 0 && destination.ServiceName == "" {
			plan.Note(Hold, ReasonCanaryPort, "",
				"an experiment template with a weight has no Service, so its share stays on stable; give its container a port")
		}
		return destination.Weight <= 0 || destination.ServiceName == ""
	})
}

// RequireServices refuses a Rollout without stableService or canaryService.
func RequireServices(ro *v1alpha1.Rollout, router string) field.ErrorList {
	var errs field.ErrorList
	canary := ro.Spec.Strategy.Canary
	if canary.StableService == "" {
		errs = append(errs, field.Required(routing.CanaryPath().Child("stableService"),
			fmt.Sprintf("%s splits traffic between two Services; name the one that users reach today", router)))
	}
	if canary.CanaryService == "" {
		errs = append(errs, field.Required(routing.CanaryPath().Child("canaryService"),
			fmt.Sprintf("%s splits traffic between two Services; name a second one, with the same ports, for the canary", router)))
	}
	return errs
}
