package controller

import (
	"slices"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"github.com/argoproj/argo-rollouts/utils/conditions"
	"github.com/argoproj/argo-rollouts/utils/record"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// flooredRecorder drops the engine's event about a scale-down that a floor has put off. It is sent when the pods go.
type flooredRecorder struct {
	record.EventRecorder
	floors *floors
}

func (r flooredRecorder) Eventf(object runtime.Object, options record.EventOptions, format string, args ...any) {
	ro, isRollout := object.(*v1alpha1.Rollout)
	namesPutOff := func(arg any) bool {
		name, _ := arg.(string)
		_, putOff := r.floors.putOff.LoadAndDelete(types.NamespacedName{Namespace: ro.Namespace, Name: name})
		return putOff
	}
	if !isRollout || options.EventReason != conditions.ScalingReplicaSetReason || !slices.ContainsFunc(args, namesPutOff) {
		r.EventRecorder.Eventf(object, options, format, args...)
	}
}
