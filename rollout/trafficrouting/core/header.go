package core

import (
	"slices"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	rolloututil "github.com/argoproj/argo-rollouts/utils/rollout"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

// HeaderRoute is a setHeaderRoute step, with the field path of its matches.
type HeaderRoute struct {
	*v1alpha1.SetHeaderRoute
	Path *field.Path
}

// HeaderRouteOf returns that of a step which has one.
func HeaderRouteOf(path *field.Path, step v1alpha1.CanaryStep) HeaderRoute {
	return HeaderRoute{step.SetHeaderRoute, path.Child("setHeaderRoute", "match")}
}

// OpenHeaderRoutes derives the header routes from the steps taken so far, so they are right after any restart.
func OpenHeaderRoutes(ro *v1alpha1.Rollout) []HeaderRoute {
	if rolloututil.IsFullyPromoted(ro) || ro.Status.PromoteFull || ro.Status.Abort {
		return nil
	}
	return HeaderRoutesAt(ro, int(ptr.Deref(ro.Status.CurrentStepIndex, 0)))
}

// HeaderRoutesAt returns the header routes that are open at a step. A step with no matches closes the route of its name.
func HeaderRoutesAt(ro *v1alpha1.Rollout, index int) (open []HeaderRoute) {
	at := 0
	for path, step := range Steps(ro) {
		if route := step.SetHeaderRoute; route != nil && at <= index {
			open = slices.DeleteFunc(open, func(earlier HeaderRoute) bool { return earlier.Name == route.Name })
			if len(route.Match) > 0 {
				open = append(open, HeaderRouteOf(path, step))
			}
		}
		at++
	}
	return open
}

// OneMatch returns the key of a header's value that is set, which is exact, prefix or regex, and its text.
func OneMatch(match *v1alpha1.StringMatch, path *field.Path) (key, text string, _ *field.Error) {
	value := ptr.Deref(match, v1alpha1.StringMatch{})
	set := slices.DeleteFunc([][2]string{{"exact", value.Exact}, {"prefix", value.Prefix}, {"regex", value.Regex}}, func(each [2]string) bool { return each[1] == "" })
	if len(set) != 1 {
		return "", "", field.Required(path, "give exactly one of exact, prefix and regex")
	}
	return set[0][0], set[0][1], nil
}
