package view

import (
	"slices"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollouts-edge/rollouts-edge/internal/decision"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// Experiment returns a copy whose status names each template's Service, and leaves out the templates that are over.
// The engine notes the name only in the pass that creates the Service, so one failed or stale pass loses it for good.
func Experiment(original *v1alpha1.Experiment, services core.Services) *v1alpha1.Experiment {
	if original == nil {
		return nil
	}
	ex := original.DeepCopy()
	statuses := slices.DeleteFunc(ex.Status.TemplateStatuses, func(status v1alpha1.TemplateStatus) bool {
		return status.Status.Completed() && status.AvailableReplicas == 0
	})
	for _, template := range ex.Spec.Templates {
		i := slices.IndexFunc(statuses, func(status v1alpha1.TemplateStatus) bool { return status.Name == template.Name })
		if i < 0 || statuses[i].ServiceName != "" {
			continue
		}
		if service := services(ex.Namespace, decision.ServiceName(ex, template)); service != nil && belongsTo(service, ex, template) {
			statuses[i].ServiceName, statuses[i].PodTemplateHash = service.Name, service.Spec.Selector[v1alpha1.DefaultRolloutUniqueLabelKey]
		}
	}
	ex.Status.TemplateStatuses = statuses
	return ex
}

func belongsTo(service *corev1.Service, ex *v1alpha1.Experiment, template v1alpha1.TemplateSpec) bool {
	return metav1.IsControlledBy(service, ex) && service.Annotations[v1alpha1.ExperimentTemplateNameAnnotationKey] == template.Name
}
