package routers

import (
	"context"
	"slices"

	"github.com/argoproj/argo-rollouts/utils/conditions"
	enginerecord "github.com/argoproj/argo-rollouts/utils/record"
	"k8s.io/apimachinery/pkg/runtime"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/rollouts-edge/rollouts-edge/internal/report"
)

// NewRecorder returns a recorder for Config.Recorder, whose events the engine's own cannot crowd out.
func NewRecorder(ctx context.Context, events coreclient.EventsGetter) record.EventRecorder {
	return report.NewRecorder(ctx, events)
}

// quietRecorder drops the engine's events about its own weight, which may not be
// the one that we write, and about errNotYet.
type quietRecorder struct {
	enginerecord.EventRecorder
	// keeps reports whether a ReplicaSet's scale-down has yet to happen, so that the event about it is dropped too.
	keeps func(replicaSet string) bool
}

func (r quietRecorder) Eventf(object runtime.Object, options enginerecord.EventOptions, format string, args ...any) {
	atFloor := options.EventReason == conditions.ScalingReplicaSetReason && slices.ContainsFunc(args, func(arg any) bool {
		name, _ := arg.(string)
		return r.keeps(name)
	})
	if !atFloor && options.EventReason != conditions.TrafficWeightUpdatedReason {
		r.EventRecorder.Eventf(object, options, format, args...)
	}
}

func (r quietRecorder) Warnf(object runtime.Object, options enginerecord.EventOptions, format string, args ...any) {
	if !slices.Contains(args, any(errNotYet)) {
		r.EventRecorder.Warnf(object, options, format, args...)
	}
}
