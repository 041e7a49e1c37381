// Package controller builds the Argo Rollouts engine and attaches our routers to it.
//
// Everything here exists because we are outside the engine's tree: carrying
// fields that its types lack, keeping its writes off the stored strategy, and
// reaching the places where it has no public hook.
package controller

import (
	"context"
	"fmt"
	"time"

	"github.com/argoproj/argo-rollouts/analysis"
	engine "github.com/argoproj/argo-rollouts/controller"
	"k8s.io/client-go/rest"
)

// Options are the controller's settings. Each has a flag.
type Options struct {
	// Namespace is the one namespace to serve, or "" for all.
	Namespace  string
	InstanceID string
	Resync     time.Duration

	MetricsPort, HealthzPort int
	LeaderElection           engine.LeaderElectionOptions

	RolloutThreads, ExperimentThreads, AnalysisThreads, ServiceThreads, IngressThreads int
	EphemeralMetadataThreads, EphemeralMetadataPodRetries                              int
	// RoutingConcurrency bounds the writes in flight for one router of one Rollout.
	RoutingConcurrency int
	// ProxySettle is how long pods outlive their traffic.
	ProxySettle time.Duration
	// Proxies are those that must confirm, each as KIND/NAME=NAMESPACE/SERVICE:PORT.
	Proxies []string

	IngressAPIVersion                      string
	ALBIngressClasses, NginxIngressClasses []string
	SelfServiceNotifications               bool
	// SharedSecretNamespace has the Secrets that any AnalysisRun may read, as far as SharedSecretMode allows.
	SharedSecretNamespace string
	SharedSecretMode      analysis.SharedSecretMode
	// AnalysisOnly runs no rollout controller, and so no router.
	AnalysisOnly bool
}

// Run serves until ctx ends or the leader's lease is lost.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	parts, err := newParts(config, options)
	if err != nil {
		return err
	}
	var manager *engine.Manager
	if options.AnalysisOnly {
		manager = parts.analysisManager()
	} else if manager, err = parts.attachedManager(ctx); err != nil {
		return err
	}
	err = manager.Run(ctx, options.RolloutThreads, options.ServiceThreads, options.IngressThreads,
		options.ExperimentThreads, options.AnalysisThreads, &options.LeaderElection)
	if err != nil {
		return fmt.Errorf("running the controller: %w", err)
	}
	return nil
}
