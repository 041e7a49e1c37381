package main

import (
	"github.com/rollouts-edge/rollouts-edge/internal/registry"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/nginx"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/openshift"
)

// Each place is a declaration's name, and an identifier that one statement in it mentions.

const (
	typesDir = "pkg/apis/rollouts/v1alpha1"
	mainDir  = "cmd/rollouts-controller"
)

var (
	buildReconcilers = declaration{"rollout", "Controller.NewTrafficRoutingReconciler"}
	validateCanary   = declaration{"pkg/apis/rollouts/validation", "ValidateRolloutStrategyCanary"}
	newCommand       = declaration{mainDir, "newCommand"}
)

func inPass(method string) declaration { return declaration{"rollout", "rolloutContext." + method} }

func nginxCommit() commit {
	return commit{`feat(nginx): plan canary Ingresses, and add header routes

Derive each canary from its stable Ingress in a pure function, write them all in
parallel, verify the result, and remove those that are no longer wanted. Add
setHeaderRoute and stableIngressSelector.

An abort now takes the traffic back as soon as stable has a ready pod, and a
promotion waits for the stable Service's endpoints. The earlier router stays, as
legacy/nginx, for the extensions/v1beta1 API.`, []change{
		movePackage("rollout/trafficrouting/nginx", "rollout/trafficrouting/legacy/nginx"),
		copyGo("internal/block/*.go"),
		copyGo("pkg/apis/routing/routing.go"),
		copyGo("pkg/apis/routing/nginx*.go"),
		copyGo("rollout/trafficrouting/core/*.go"),
		addRouter(nginx.Registration),
		copyGo("rollout/routers/*.go"),
		copyGo("internal/decision/*.go"),
		copyGo("internal/view/pass.go"),
		copyGo("internal/view/experiment*.go"),
		addTemplate("pkg/apis/routing/nginx_block.go"),
		addTemplate("rollout/inprocess.go"),
		addTemplate("controller/routers.go"),

		declaration{typesDir, "NginxTrafficRouting"}.addField("// StableIngressSelector picks further stable Ingresses by label\n// +optional\n" +
			"StableIngressSelector *metav1.LabelSelector `json:\"stableIngressSelector,omitempty\" protobuf:\"bytes,NEXT,opt,name=stableIngressSelector\"`"),
		validateCanary.narrow("InvalidSetHeaderRouteTrafficPolicy", "(trafficRouting == nil || trafficRouting.Nginx == nil)"),

		declaration{"rollout", "reconcilerBase"}.addField("// inProcess is nil until EnableRouters is called\ninProcess *inProcessRouters"),
		declaration{"rollout", "Controller.Run"}.insertBefore("WaitGroup", "c.inProcess.start(ctx)"),
		buildReconcilers.narrow("nginx", "!c.inProcess.servesNginx()"),
		inPass("getRolloutValidationErrors").insertBefore("ValidateRollout", "if err := c.inProcess.validate(c.rollout); err != nil {\nreturn err\n}"),
		inPass("getRolloutReferencedResources").replace("ValidateRolloutNginxIngressesConfig", "err = c.validateLegacyNginx()"),
		inPass("getReferencedIngresses").narrow("getReferencedNginxIngresses", "!c.inProcess.servesNginx()"),
		inPass("reconcileStableAndCanaryService").insertBefore("IsDynamicallyRollingBackToStable", "if c.inProcess.holdsSelector(c.rollout) {\nreturn nil\n}\n"),
		inPass("reconcilePingAndPongService").narrow("ensureSVCTargets", "!c.inProcess.holdsSelector(c.rollout)"),
		inPass("reconcile").narrow("syncReplicasOnly", "!c.inProcess.needsWholePass(c.rollout)"),

		newCommand.insertBefore("NewLeaderElectionOptions", "var routingConcurrency int"),
		newCommand.insertBefore("Run", "errors.CheckError(cm.EnableRouters(ctx, config, mode, routingConcurrency))"),
		newCommand.insertBefore("DefaultIngressThreads", `command.Flags().IntVar(&routingConcurrency, "routing-concurrency", 32, "Writes in flight for one traffic router of one Rollout")`),

		grant(registry.Shared),
		addPage("nginx.md", "nginx-ingresses.md", "NGINX with many Ingresses"),
	}}
}

func openShiftCommit() commit {
	const noOpenShift = "canary.TrafficRouting.OpenShift == nil"
	return commit{`feat(openshift): add a traffic router for OpenShift Routes

Weight the Routes that users write, and those that OpenShift generates from an
Ingress, and hand each back as it was. The block of the argoproj-labs/openshift
plugin means the same, and then needs no plugin binary.`, []change{
		copyGo("pkg/apis/routing/openshift*.go"),
		copyGo("internal/watched/*.go"),
		addRouter(openshift.Registration),
		addTemplate("pkg/apis/routing/openshift_block.go"),
		addTemplate("rollout/inprocess_openshift.go"),
		requireModules("github.com/openshift/api", "github.com/openshift/client-go"),

		declaration{typesDir, "RolloutTrafficRouting"}.addField("// OpenShift holds the configuration to route traffic on OpenShift Routes\n" +
			"OpenShift *OpenShiftTrafficRouting `json:\"openshift,omitempty\" protobuf:\"bytes,NEXT,opt,name=openshift\"`"),
		declaration{typesDir, "NginxTrafficRouting"}.followWith(template("openshift-type.go")),
		validateCanary.narrow("PingPongWithRouterOnlyMessage", noOpenShift),
		validateCanary.narrow("InvalidCanaryMaxWeightOnlySupportInNginxAndPlugins", noOpenShift),
		validateCanary.narrow("SMI", noOpenShift),

		buildReconcilers.insertBefore("PluginName", "if c.inProcess.servesPlugin(pluginName) {\ncontinue\n}"),

		addPage("openshift.md", "openshift.md", "OpenShift"),
	}}
}
