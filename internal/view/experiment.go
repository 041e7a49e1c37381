package view

import (
	"slices"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
)

// Experiment returns a copy whose status leaves out the templates that are over.
func Experiment(original *v1alpha1.Experiment) *v1alpha1.Experiment {
	if original == nil {
		return nil
	}
	ex := original.DeepCopy()
	ex.Status.TemplateStatuses = slices.DeleteFunc(ex.Status.TemplateStatuses, func(status v1alpha1.TemplateStatus) bool {
		return status.Status.Completed() && status.AvailableReplicas == 0
	})
	return ex
}
