package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"github.com/argoproj/argo-rollouts/rollout/trafficrouting/plugin/rpc"
	"github.com/argoproj/argo-rollouts/utils/plugin/types"
	goplugin "github.com/hashicorp/go-plugin"
	"github.com/stretchr/testify/require"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

// servePluginIfAsked lets the test binary be a real traffic router plugin, when the engine launches it as one.
func servePluginIfAsked() bool {
	handshake := goplugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "ARGO_ROLLOUTS_RPC_PLUGIN", MagicCookieValue: "trafficrouter"}
	if os.Getenv(handshake.MagicCookieKey) == "" {
		return false
	}
	goplugin.Serve(&goplugin.ServeConfig{HandshakeConfig: handshake, Plugins: goplugin.PluginSet{
		"RpcTrafficRouterPlugin": &rpc.RpcTrafficRouterPlugin{Impl: filePlugin{}},
	}})
	return true
}

// filePlugin writes the weight, and the Ingresses that it can see, to the file that its block names.
type filePlugin struct{}

type (
	rollout      = *v1alpha1.Rollout
	destinations = []v1alpha1.WeightDestination
)

func (filePlugin) SetWeight(ro rollout, weight int32, _ destinations) types.RpcError {
	routing := ro.Spec.Strategy.Canary.TrafficRouting
	block, named := routing.Plugins["example/file"]
	if !named {
		return types.RpcError{} // it is listed under another name
	}
	var path string
	err := json.Unmarshal(block, &path)
	if err == nil {
		err = os.WriteFile(path, fmt.Append(nil, weight, routing.Nginx.StableIngresses), 0o600)
	}
	if err != nil {
		return types.RpcError{ErrorString: err.Error()}
	}
	return types.RpcError{}
}

func (filePlugin) Type() string                                                         { return "File" }
func (filePlugin) InitPlugin() (ok types.RpcError)                                      { return ok }
func (filePlugin) UpdateHash(rollout, string, string, destinations) (ok types.RpcError) { return ok }
func (filePlugin) SetHeaderRoute(rollout, *v1alpha1.SetHeaderRoute) (ok types.RpcError) { return ok }
func (filePlugin) SetMirrorRoute(rollout, *v1alpha1.SetMirrorRoute) (ok types.RpcError) { return ok }
func (filePlugin) RemoveManagedRoutes(rollout) (ok types.RpcError)                      { return ok }

// VerifyWeight has no answer, unless the Rollout has the annotation unverified.
func (filePlugin) VerifyWeight(ro rollout, _ int32, _ destinations) (types.RpcVerified, types.RpcError) {
	if ro.Annotations["unverified"] != "" {
		return types.NotVerified, types.RpcError{}
	}
	return types.NotImplemented, types.RpcError{}
}

// weightFile returns a file for filePlugin. Call it before a controller starts, so that its folder goes only after that has stopped.
func weightFile(t *testing.T) string {
	t.Helper()
	return filepath.Join(t.TempDir(), "weight")
}

func executable(a *scene.App) string {
	self, err := os.Executable()
	require.NoError(a.T, err)
	return self
}

// listPlugins lists the test's own plugin, and others, for a controller of the namespace's own.
func listPlugins(a *scene.App, others string) {
	a.T.Helper()
	a.Install(false)
	a.Apply(fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: argo-rollouts-config}\n"+
		"data: {trafficRouterPlugins: '[{name: example/file, location: \"file://%s\"}, %s]'}", executable(a), others))
}

// absentPlugin is the OpenShift plugin as its operator lists it, at a path that only that product's image has.
const absentPlugin = `{name: argoproj-labs/openshift, location: "file:/plugins/absent"}`

func TestTheEngineExitsOnAPluginThatIsAbsent(t *testing.T) {
	a := newApp(t)
	listPlugins(a, absentPlugin)
	_, err := shared.StartController(lab.ControllerOptions{Program: lab.StockController, Namespace: a.Namespace, Args: []string{"--namespaced", "--instance-id=" + a.Instance}})
	require.ErrorContains(t, err, "did not start")
}

func TestTheEnginePassesAHeaderStepThatIsNotVerified(t *testing.T) {
	a := newApp(t)
	file := weightFile(t)
	listPlugins(a, "")
	a.StartController(lab.ControllerOptions{Program: lab.StockController})
	a.Ingress("public")
	a.Annotations = "unverified: always"
	a.Deploy(fmt.Sprintf("trafficRouting: {%s, managedRoutes: [{name: qa}], plugins: {example/file: %q}}, steps: [%s]",
		viaPublic, file, headerStep("exact: insider")))
	a.Release("v2")
	a.AwaitPause(1)
	require.False(t, *a.Rollout().Status.Canary.Weights.Verified)
}

func TestARealPluginRunsBesideOurRouters(t *testing.T) {
	a := newApp(t)
	file := weightFile(t)
	listPlugins(a, absentPlugin)
	a.StartController(lab.ControllerOptions{})
	public, main := a.Ingress("public"), a.Route("main")

	// The mirror step is valid only because the plugin may provide it.
	a.Start(fmt.Sprintf(`trafficRouting: {%s, managedRoutes: [{name: copy}], plugins: {example/file: %q}},
  steps: [{setWeight: 20}, {pause: {}}, {setMirrorRoute: {name: copy}}]`, viaBoth, file))
	a.Serves("v2", 20, public, main)
	scene.Becomes(a, "20 [public]", func() string { written, _ := os.ReadFile(file); return string(written) })
	a.Finish()
	a.AwaitSplit("main", "stable/100")
}
