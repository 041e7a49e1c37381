package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
)

// badRelease has both the steps and the image, since new steps alone would try the aborted version again.
const badRelease = `[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "example.com/web:bad"},
  {"op": "replace", "path": "/spec/strategy/canary/steps", "value": [{"setWeight": 20}, {"analysis": {"templates": [{"templateName": "traefik-error-rate"}], "args": [
    {"name": "prometheus", "value": %q}, {"name": "namespace", "value": %q}, {"name": "canary-service", "value": "web-canary"}, {"name": "window", "value": "10s"}]}}]}]`

// releaseBadVersion shows an abort that no person asks for.
func (s *show) releaseBadVersion(ctx context.Context, entrances []lab.Entrance) error {
	fmt.Println()
	say("putting an analysis in place of the pause, on a Prometheus that scrapes the Traefiks; the next version answers 500, and lasts about 20 seconds")
	var targets []string
	for _, fleet := range []string{lab.PublicClass, lab.InternalClass, lab.GatewayName} {
		targets = append(targets, s.lab.Fleets[fleet].MetricsTargets()...)
	}
	prometheus, startErr := s.lab.StartPrometheus(ctx, targets...)
	template, readErr := os.ReadFile(filepath.Join(s.lab.Root, "manifests", "analysis", "traefik.yaml"))
	if err := errors.Join(startErr, readErr, s.lab.Apply(ctx, namespace, template)); err != nil {
		return err
	}
	patch := fmt.Appendf(nil, badRelease, prometheus.URL, namespace)
	if _, err := s.lab.Dynamic.Resource(v1alpha1.RolloutGVR).Namespace(namespace).Patch(ctx, "web", types.JSONPatchType, patch, metav1.PatchOptions{}); err != nil {
		return err
	}
	stopLoad := lab.Load(ctx, entrances...)
	err := s.showEvent(ctx, "AbortConfirmed", 1)
	load := stopLoad()
	ro, getErr := s.lab.Argo.ArgoprojV1alpha1().Rollouts(namespace).Get(ctx, "web", metav1.GetOptions{})
	if err := errors.Join(err, getErr); err != nil {
		return err
	}
	fmt.Printf("  Message: %s\n  Until then, %d of %d requests failed.\n", ro.Status.Message, len(load.Failures), load.Total)
	return s.measureAll(ctx, stop{version: "bad", percent: 0})
}
