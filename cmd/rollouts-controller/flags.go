package main

import (
	"os"
	"time"

	"github.com/argoproj/argo-rollouts/analysis"
	engine "github.com/argoproj/argo-rollouts/controller"
	"github.com/argoproj/argo-rollouts/rollout"
	"github.com/argoproj/argo-rollouts/utils/defaults"
	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/rollouts-edge/rollouts-edge/controller"
)

const (
	defaultRoutingConcurrency = 32
	defaultProxySettle        = 10 * time.Second
)

// settings holds the value of every flag. All but --routing-concurrency, --proxy and --proxy-settle have the stock controller's names and defaults.
type settings struct {
	controller.Options
	resyncSeconds       int64
	namespaced          bool
	qps                 float32
	burst               int
	logLevel, logFormat string
	klogLevel           int
	controllers         []string
	pprofAddress        string
	verifyTargetGroup   bool
	printVersion        bool
	// engineDefaults hand a flag's value to the engine's package-level setting.
	engineDefaults []func()
}

func (s *settings) register(flags *pflag.FlagSet) {
	s.registerProcess(flags)
	s.registerWorkers(flags)
	s.registerLeaderElection(flags)
	s.registerRouters(flags)
}

func (s *settings) registerProcess(flags *pflag.FlagSet) {
	flags.BoolVar(&s.printVersion, "version", false, "Print this build's version and its Argo Rollouts release")
	flags.BoolVar(&s.namespaced, "namespaced", false, "Serve only the current namespace, which needs no cluster-wide role")
	flags.StringVar(&s.InstanceID, "instance-id", "", "Serve only the objects that are labelled with this controller instance")
	flags.StringSliceVar(&s.controllers, "controllers", nil, "Run only these controllers; 'analysis' is the one choice")
	flags.BoolVar(&s.SelfServiceNotifications, "self-service-notification-enabled", false, "Read notification settings from each Rollout's namespace too")
	flags.StringVar(&s.SharedSecretNamespace, "analysis-shared-secret-namespace", "", "Namespace whose Secrets an AnalysisRun in any namespace may read")
	flags.StringVar((*string)(&s.SharedSecretMode), "analysis-shared-secret-mode", string(analysis.DefaultSharedSecretMode),
		"Which of those Secrets: LabelFilter for the labelled ones, or AllSecrets")
	flags.StringVar(&s.logLevel, "loglevel", "info", "Log level: debug, info, warn or error")
	flags.StringVar(&s.logFormat, "logformat", "", "Log format: text or json")
	flags.IntVar(&s.klogLevel, "kloglevel", 0, "Verbosity of the Kubernetes client's log")
	flags.IntVar(&s.HealthzPort, "healthzPort", engine.DefaultHealthzPort, "Port of /healthz")
	flags.IntVar(&s.MetricsPort, "metricsPort", engine.DefaultMetricsPort, "Port of /metrics")
	deprecatedAlias(flags, "metricsport", "metricsPort")
	flags.StringVar(&s.pprofAddress, "enable-pprof-address", "", "Serve pprof on this address")
}

func (s *settings) registerWorkers(flags *pflag.FlagSet) {
	flags.Int64Var(&s.resyncSeconds, "rollout-resync", engine.DefaultRolloutResyncPeriod, "Seconds between passes over an unchanged Rollout")
	flags.Float32Var(&s.qps, "qps", defaults.DefaultQPS, "Requests a second to the API server, apart from writes to Ingresses and Routes")
	flags.IntVar(&s.burst, "burst", defaults.DefaultBurst, "Requests that may exceed --qps at once")
	flags.IntVar(&s.RoutingConcurrency, "routing-concurrency", defaultRoutingConcurrency, "Writes in flight to one Rollout's Ingresses, and to its Routes")
	flags.IntVar(&s.RolloutThreads, "rollout-threads", engine.DefaultRolloutThreads, "Workers for Rollouts")
	flags.IntVar(&s.ExperimentThreads, "experiment-threads", engine.DefaultExperimentThreads, "Workers for Experiments")
	flags.IntVar(&s.AnalysisThreads, "analysis-threads", engine.DefaultAnalysisThreads, "Workers for AnalysisRuns")
	flags.IntVar(&s.ServiceThreads, "service-threads", engine.DefaultServiceThreads, "Workers for Services")
	flags.IntVar(&s.IngressThreads, "ingress-threads", engine.DefaultIngressThreads, "Workers for Ingresses")
	flags.IntVar(&s.EphemeralMetadataThreads, "ephemeral-metadata-threads", rollout.DefaultEphemeralMetadataThreads, "Workers for the ephemeral metadata of pods")
	flags.IntVar(&s.EphemeralMetadataPodRetries, "ephemeral-metadata-update-pod-retries", rollout.DefaultEphemeralMetadataPodRetries, "Tries to write one pod's ephemeral metadata")
}

func (s *settings) registerLeaderElection(flags *pflag.FlagSet) {
	s.LeaderElection = *engine.NewLeaderElectionOptions()
	lease := &s.LeaderElection
	flags.BoolVar(&lease.LeaderElect, "leader-elect", lease.LeaderElect, "Elect a leader, so that one replica works at a time")
	flags.DurationVar(&lease.LeaderElectionLeaseDuration, "leader-election-lease-duration", lease.LeaderElectionLeaseDuration, "How long a silent leader keeps the lease")
	flags.DurationVar(&lease.LeaderElectionRenewDeadline, "leader-election-renew-deadline", lease.LeaderElectionRenewDeadline, "How long a leader tries to renew before it stops; less than the lease")
	flags.DurationVar(&lease.LeaderElectionRetryPeriod, "leader-election-retry-period", lease.LeaderElectionRetryPeriod, "Pause between tries to take or renew the lease")
}

func (s *settings) registerRouters(flags *pflag.FlagSet) {
	flags.DurationVar(&s.ProxySettle, "proxy-settle", defaultProxySettle, "How long ready pods stay after their traffic was taken away; 0 removes them at once")
	flags.StringArrayVar(&s.Proxies, "proxy", nil, "Proxies that must confirm each change of traffic, as KIND/NAME=NAMESPACE/SERVICE:PORT; may be repeated")
	flags.StringVar(&s.IngressAPIVersion, "ingress-api-version", "", "Ingress API: networking/v1 or extensions/v1beta1; detected if empty")
	flags.StringArrayVar(&s.ALBIngressClasses, "alb-ingress-classes", []string{"alb"}, "Ingress classes that the AWS load balancer controller serves")
	flags.StringArrayVar(&s.NginxIngressClasses, "nginx-ingress-classes", []string{"nginx"}, "Ingress classes that NGINX serves; needed only with the legacy Ingress API")
	flags.BoolVar(&s.verifyTargetGroup, "aws-verify-target-group", false, "Ask AWS whether a target group has its weight before a step passes")
	deprecatedAlias(flags, "alb-verify-weight", "aws-verify-target-group")
	s.engineDefaults = append(s.engineDefaults, func() { defaults.SetVerifyTargetGroup(s.verifyTargetGroup) })

	for _, each := range []struct {
		name, initial, usage string
		set                  func(string)
	}{
		{"aws-target-group-binding-api-version", defaults.DefaultTargetGroupBindingAPIVersion, "API version of TargetGroupBindings", defaults.SetTargetGroupBindingAPIVersion},
		{"alb-tag-key-resource-id", defaults.DefaultAlbTagKeyResourceID, "Tag in which a load balancer has its resource ID", defaults.SetalbTagKeyResourceID},
		{"istio-api-version", defaults.DefaultIstioVersion, "API version of Istio's resources", defaults.SetIstioAPIVersion},
		{"ambassador-api-version", defaults.DefaultAmbassadorVersion, "API version of Ambassador Mappings", defaults.SetAmbassadorAPIVersion},
		{"traffic-split-api-version", defaults.DefaultSMITrafficSplitVersion, "API version of SMI TrafficSplits", defaults.SetSMIAPIVersion},
		{"traefik-api-group", defaults.DefaultTraefikAPIGroup, "API group of TraefikServices", defaults.SetTraefikAPIGroup},
		{"traefik-api-version", defaults.DefaultTraefikVersion, "API version of TraefikServices", defaults.SetTraefikVersion},
		{"appmesh-crd-version", defaults.DefaultAppMeshCRDVersion, "API version of App Mesh's resources", defaults.SetAppMeshCRDVersion},
	} {
		value := flags.String(each.name, each.initial, each.usage)
		s.engineDefaults = append(s.engineDefaults, func() { each.set(*value) })
	}
}

func deprecatedAlias(flags *pflag.FlagSet, alias, name string) {
	flag := *flags.Lookup(name)
	flag.Name, flag.Hidden, flag.Deprecated = alias, true, "use --"+name
	flags.AddFlag(&flag)
}

// registerKubeconfig adds kubectl's flags for reaching a cluster.
func registerKubeconfig(flags *pflag.FlagSet) clientcmd.ClientConfig {
	var overrides clientcmd.ConfigOverrides
	clientcmd.BindOverrideFlags(&overrides, flags, clientcmd.RecommendedConfigOverrideFlags(""))
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.DefaultClientConfig = &clientcmd.DefaultClientConfig
	flags.StringVar(&rules.ExplicitPath, "kubeconfig", "", "Kubeconfig file, for use outside a cluster")
	return clientcmd.NewInteractiveDeferredLoadingClientConfig(rules, &overrides, os.Stdin)
}
