package decision

import (
	"cmp"
	"slices"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	replicasetutil "github.com/argoproj/argo-rollouts/utils/replicaset"
	"k8s.io/utils/ptr"

	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// ServedRecord says that every entry point has held an Experiment's shares. It goes under core.RecordKey.
const ServedRecord = `{"version":1,"served":true}`

// ServiceName returns the name that the engine gives to the Service of an Experiment's template.
func ServiceName(ex *v1alpha1.Experiment, template v1alpha1.TemplateSpec) string {
	return cmp.Or(ptr.Deref(template.Service, v1alpha1.TemplateService{}).Name, ex.Name+"-"+template.Name)
}

// experimentShares returns the shares of the running Experiment's templates.
func (s Snapshot) experimentShares() (shares []v1alpha1.WeightDestination) {
	step := replicasetutil.GetCurrentExperimentStep(s.Rollout)
	switch {
	case !s.stepping() || step == nil:
		return nil
	case !s.ExperimentKnown:
		return s.stored().Additional
	case s.Experiment == nil || s.Experiment.Status.Phase != v1alpha1.AnalysisPhaseRunning:
		return nil
	}
	for _, status := range s.Experiment.Status.TemplateStatuses {
		for _, template := range step.Templates {
			if template.Name == status.Name && template.Weight != nil {
				shares = append(shares, v1alpha1.WeightDestination{ServiceName: status.ServiceName, PodTemplateHash: status.PodTemplateHash, Weight: *template.Weight})
			}
		}
	}
	return shares
}

// passesUnserved reports whether an Experiment is about to pass a step whose weights never held. It runs by its own clock, whether or not they do.
func (s Snapshot) passesUnserved() bool {
	ex := s.Experiment
	step, _ := s.step()
	if ex == nil || ex.Status.Phase != v1alpha1.AnalysisPhaseSuccessful || !s.stepping() || step == nil || len(core.ExperimentWeights(*step)) == 0 {
		return false
	}
	stored := s.stored()
	inStatus := ptr.Deref(stored.Verified, false) && slices.ContainsFunc(ex.Spec.Templates, func(template v1alpha1.TemplateSpec) bool {
		return slices.ContainsFunc(stored.Additional, func(share v1alpha1.WeightDestination) bool { return share.ServiceName == ServiceName(ex, template) })
	})
	return !inStatus && s.Observed.Served != ex.UID && ex.Annotations[core.RecordKey] != ServedRecord
}
