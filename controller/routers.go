package controller

import (
	"context"
	"errors"
	"fmt"

	engine "github.com/argoproj/argo-rollouts/controller"
	"github.com/argoproj/argo-rollouts/pkg/client/clientset/versioned"
	"github.com/argoproj/argo-rollouts/utils/defaults"
	ingressutil "github.com/argoproj/argo-rollouts/utils/ingress"
	tolerant "github.com/argoproj/argo-rollouts/utils/tolerantinformer"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/rollouts-edge/rollouts-edge/internal/proxies"
	"github.com/rollouts-edge/rollouts-edge/internal/registry"
	"github.com/rollouts-edge/rollouts-edge/internal/report"
	"github.com/rollouts-edge/rollouts-edge/rollout/routers"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// routingConfig shares no rate limit with the engine, and has none of its own:
// concurrency bounds each Rollout, and the API server pushes back with 429.
func (p *parts) routingConfig() *rest.Config {
	config := rest.CopyConfig(p.config)
	config.QPS = -1
	return config
}

func (p *parts) confirmer(kube kubernetes.Interface) (*proxies.Confirmer, error) {
	kinds := registry.ProxyKinds()
	fleets, flagErr := proxies.Parse(p.Proxies, kinds)
	client, clientErr := dynamic.NewForConfig(p.routingConfig())
	return proxies.New(proxies.Config{
		Fleets: fleets, Kinds: kinds, Kube: kube, Dynamic: client, Home: defaults.Namespace(), Namespace: p.Namespace, InstanceID: p.InstanceID,
	}), errors.Join(flagErr, clientErr)
}

// attachedManager returns the engine with our routers in it.
func (p *parts) attachedManager(ctx context.Context) (*engine.Manager, error) {
	mode, err := ingressutil.DetermineIngressMode(p.IngressAPIVersion, p.discovery)
	if err != nil {
		return nil, fmt.Errorf("choosing the Ingress API: %w", err)
	}
	wrapper, err := ingressutil.NewIngressWrapper(mode, p.kube, p.core)
	if err != nil {
		return nil, err
	}
	config := p.routingConfig()
	kube, kubeErr := kubernetes.NewForConfig(config)
	argo, argoErr := versioned.NewForConfig(config)
	if err := errors.Join(kubeErr, argoErr); err != nil {
		return nil, fmt.Errorf("making the routers' API clients: %w", err)
	}
	confirmer, err := p.confirmer(kube)
	if err != nil {
		return nil, err
	}
	// With the legacy Ingress API this stays nil, and NGINX stays the engine's.
	var ingresses *core.Cache[*networkingv1.Ingress]
	if mode == ingressutil.IngressModeNetworking {
		if ingresses, err = core.NewIngressCache(wrapper.Informer().GetIndexer()); err != nil {
			return nil, err
		}
		// The classes only decide which Ingress events wake a Rollout, and we do that for every class.
		p.NginxIngressClasses = nil
	}

	leading := &leaderSignal{DynamicSharedInformerFactory: p.custom}
	p.custom = leading
	rollouts, experiments := tolerant.NewTolerantRolloutInformer(p.custom), tolerant.NewTolerantExperimentInformer(p.custom)
	manager := p.rolloutManager(rollouts, experiments, wrapper)
	hooks, err := reach(manager)
	if err != nil {
		return nil, err
	}
	services, replicaSets := p.core.Core().V1().Services(), p.replicaSets.Apps().V1().ReplicaSets()
	plugins, err := loadedPlugins()
	if err != nil {
		return nil, err
	}
	list, err := core.NewList(registry.All, core.Environment{
		REST: config, Plugins: plugins, Ingresses: ingresses, Services: core.CachedServices(services.Lister()),
		Namespace: p.Namespace, InstanceID: p.InstanceID, Concurrency: p.RoutingConcurrency,
	})
	if err != nil {
		return nil, fmt.Errorf("making the routers: %w", err)
	}
	set, err := routers.NewSet(routers.Config{
		Routers: list, Rollouts: rollouts.Informer(), Services: services.Informer(), ReplicaSets: replicaSets, Experiments: experiments.Informer().GetStore(),
		Kube: kube, Argo: argo.ArgoprojV1alpha1(), Recorder: report.NewRecorder(ctx, kube.CoreV1()), EngineRecorder: *hooks.recorder, Queue: hooks.queue,
		Settle: p.ProxySettle, Proxies: confirmer,
	})
	if err == nil && ingresses != nil {
		_, err = wrapper.Informer().AddEventHandler(ingresses.Handler(set.Changed))
	}
	if err != nil {
		return nil, fmt.Errorf("watching for the routers: %w", err)
	}
	legacyregistry.RawMustRegister(append(set.Collectors(), confirmer.Collectors()...)...)
	leading.started = func(stop <-chan struct{}) {
		// A pod that the first decision does not see is not kept, so this names every cache that a snapshot reads.
		if cache.WaitForCacheSync(stop, rollouts.Informer().HasSynced, experiments.Informer().HasSynced,
			services.Informer().HasSynced, replicaSets.Informer().HasSynced, wrapper.HasSynced) {
			set.Run(wait.ContextForChannel(stop))
		}
	}
	p.set, p.floors.of = set, set.FloorOf
	*hooks.recorder = flooredRecorder{*hooks.recorder, &p.floors}
	attach(ctx, hooks, set, p.argo.ArgoprojV1alpha1(), ingresses)
	return manager, nil
}

// leaderSignal tells us when this replica leads: only then does the engine start its informers.
type leaderSignal struct {
	dynamicinformer.DynamicSharedInformerFactory
	started func(stop <-chan struct{})
}

func (l *leaderSignal) Start(stop <-chan struct{}) {
	l.DynamicSharedInformerFactory.Start(stop)
	go l.started(stop)
}
