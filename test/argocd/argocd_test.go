// Package argocd tests the controller, and the settings that we ship, under the real Argo CD.
package argocd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	routev1 "github.com/openshift/api/route/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

var shared *lab.Lab

func TestMain(m *testing.M) {
	err := lab.Isolate()
	if err == nil {
		shared, err = lab.Start(context.Background(), lab.Options{Name: "argocd"})
	}
	if err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	shared.Stop()
	os.Exit(code)
}

var applications = schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "applications"}

// gitOps is an App whose objects come from a Git repository, with self-heal on.
type gitOps struct {
	*scene.App
	repository string
	route      *scene.GatewayRoute
	// These go into the next push.
	weight int
	team   string
}

func (g *gitOps) git(args ...string) string {
	g.T.Helper()
	out, err := exec.CommandContext(g.Ctx(), "git", append([]string{"-C", g.repository, "-c", "user.name=lab", "-c", "user.email=lab@example.com"}, args...)...).CombinedOutput()
	require.NoError(g.T, err, "%s", out)
	return strings.TrimSpace(string(out))
}

func (g *gitOps) manifests() string {
	text := fmt.Sprintf(`---
{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: web}, spec: {replicas: 2, %s, strategy: {canary: {%s, %s}}}}
---
{apiVersion: route.openshift.io/v1, kind: Route, metadata: {name: main, labels: {team: %s}}, spec: {host: %s, to: {kind: Service, name: stable, weight: %d}, port: {targetPort: http}}}
`, g.Workload(), g.Services, scene.Canary("nginx: {stableIngresses: [public]}, openshift: {routes: [main], ingresses: [shop]}, "+scene.ViaGateway("httpRoute: web"), 20, 100), g.team, g.Host("main"), g.weight)
	g.route.Labels = "team: " + g.team
	text += g.route.Manifest(fmt.Sprintf("{backendRefs: [{name: stable, port: 80, weight: %d}]}", g.weight))
	for _, name := range []string{"stable", "canary"} {
		text += fmt.Sprintf("---\n{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {selector: {app: web}, ports: [{name: http, port: 80, targetPort: 8080}]}}\n", name)
	}
	for _, ing := range [][2]string{{"public", lab.PublicClass}, {"shop", lab.OpenShiftClass}} {
		text += fmt.Sprintf("---\n{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: %s}, spec: {ingressClassName: %s, rules: [{host: %s, http: {paths: "+
			"[{path: /, pathType: Prefix, backend: {service: {name: stable, port: {number: 80}}}}]}}]}}\n", ing[0], ing[1], g.Host(ing[0]))
	}
	return text
}

type application struct {
	metav1.ObjectMeta `json:"metadata"`
	Status            struct {
		Sync           struct{ Status, Revision string }
		Health         struct{ Status string }
		OperationState struct{ Phase, StartedAt string }
	}
}

// synced has Argo CD compare afresh, waits until the Application is in sync with the last commit, and returns it.
func (g *gitOps) synced() (app application) {
	g.T.Helper()
	const refresh = "argocd.argoproj.io/refresh"
	api, head := shared.Dynamic.Resource(applications).Namespace(lab.ArgoCDNamespace), g.git("rev-parse", "HEAD")
	_, err := api.Patch(g.Ctx(), "web", types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"normal"}}}`, refresh), metav1.PatchOptions{})
	require.NoError(g.T, err)
	g.Await(func() error {
		stored, err := api.Get(g.Ctx(), "web", metav1.GetOptions{})
		require.NoError(g.T, err)
		app = application{}
		encoded, err := stored.MarshalJSON()
		require.NoError(g.T, errors.Join(err, json.Unmarshal(encoded, &app)))
		if status := app.Status; app.Annotations[refresh] != "" || status.Sync.Status != "Synced" || status.Sync.Revision != head || status.OperationState.Phase != "Succeeded" {
			return fmt.Errorf("the Application is %+v, with annotations %v", status, app.Annotations)
		}
		return nil
	})
	return app
}

func (g *gitOps) commit() {
	g.T.Helper()
	require.NoError(g.T, os.WriteFile(filepath.Join(g.repository, "web.yaml"), []byte(g.manifests()), 0o600))
	g.git("add", ".")
	g.git("commit", "--message=change")
}

func (g *gitOps) push() application {
	g.T.Helper()
	g.commit()
	return g.synced()
}

func TestAReleaseFromGitStaysSynced(t *testing.T) {
	require.NoError(t, shared.StartArgoCD())
	_, err := shared.StartController(lab.ControllerOptions{})
	require.NoError(t, err)
	g := &gitOps{App: scene.New(t, shared), repository: t.TempDir(), weight: 100, team: "red"}
	g.route = g.NewGatewayRoute("HTTPRoute", "web")
	g.git("init")
	g.commit()
	g.Apply(fmt.Sprintf(`---
{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: web, namespace: %s}, spec: {project: default, source: {repoURL: "file://%s", path: ., targetRevision: HEAD},
  destination: {server: "https://kubernetes.default.svc", namespace: %s}, syncPolicy: {automated: {selfHeal: true, prune: true}}}}`, lab.ArgoCDNamespace, g.repository, g.Namespace))
	g.synced()
	g.AwaitHealthy()
	at := func(proxy lab.Proxy, name string) lab.Entrance { return proxy.At("http://" + g.Host(name) + "/") }
	entrances := []lab.Entrance{at(shared.Ingress[lab.PublicClass], "public"), at(shared.Router, "main"), at(shared.Router, "shop"), g.route.Entrance}
	finish := g.UnderLoad(entrances...)

	g.Version = "v2"
	release := g.push()
	g.AwaitPause(1)
	g.Serves("v2", 20, entrances...)
	var twin routev1.Route
	scene.Becomes(g.App, true, func() bool {
		return slices.ContainsFunc(g.Routes(), func(route routev1.Route) bool {
			twin = route
			return len(route.Status.Ingress) > 0 && !lab.Admitted(&route)
		})
	})
	assert.Equal(t, "Healthy", health(t, twin))
	generation, paused := g.GetRoute("main").Generation, g.synced()
	assert.Equal(t, release.Status.OperationState, paused.Status.OperationState, "self-heal has run")
	assert.NotEqual(t, "Degraded", paused.Status.Health.Status)
	assert.EqualValues(t, 2, generation, "the split was written more than once")

	g.team = "blue"
	edit := g.push()
	assert.Equal(t, "blue", g.GetRoute("main").Labels["team"])
	assert.Equal(t, "blue", g.route.Get().GetLabels()["team"])
	g.AwaitSplit("main", "stable/80 canary/20")
	g.route.AwaitSplit("stable/80 canary/20")
	g.Promote(3)
	g.Serves("v2", 100, entrances...)
	assert.Equal(t, edit.Status.OperationState, g.synced().Status.OperationState, "self-heal has run")

	// A sync that overlaps 100% must not strand the Route.
	g.team = "green"
	g.push()
	g.AwaitSplit("main", "stable/0 canary/100")
	g.Finish()
	g.AwaitSplit("main", "stable/100")
	scene.Becomes(g.App, 2, func() int { return len(g.Routes()) })
	g.weight = 70
	g.push()
	g.AwaitSplit("main", "stable/70")
	g.route.AwaitSplit("stable/70")
	assert.Zero(t, g.Events("RoutingReverted"))
	finish()
}

// health returns what Argo CD makes of a Route, with our settings.
func health(t *testing.T, route routev1.Route) string {
	t.Helper()
	route.APIVersion, route.Kind = routev1.GroupVersion.String(), "Route"
	text, err := yaml.Marshal(route)
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "route.yaml")
	require.NoError(t, os.WriteFile(file, text, 0o600))
	out, err := shared.Run(t.Context(), "argocd", "admin", "settings", "resource-overrides", "health", file, "--argocd-cm-path", shared.ArgoCDSettings())
	require.NoError(t, err)
	_, after, _ := strings.Cut(out, "STATUS: ")
	status, _, _ := strings.Cut(after, "\n")
	return status
}

func TestTheHealthRuleForgivesOnlyATwin(t *testing.T) {
	const generated, written = "{name: shop-bbbbb, generateName: shop-, ownerReferences: [{kind: Ingress, controller: true}]}", "{name: shop-bbbbb}"
	const admitted = `{conditions: [{type: Admitted, status: "True"}]}`
	rejected := func(reason, message string) string {
		return fmt.Sprintf(`{conditions: [{type: Admitted, status: "False", reason: %s, message: %q}]}`, reason, message)
	}
	claimed := func(message string) string { return rejected("HostAlreadyClaimed", message) }
	for _, row := range []struct{ metadata, routers, want string }{
		{written, "", "Progressing"},
		{written, admitted + ", {}", "Progressing"},
		{written, admitted, "Healthy"},
		{generated, claimed("route shop-aaaaa already exposes example.com and is older"), "Healthy"},
		{generated, admitted + ", " + claimed("route web/shop-aaaaa has host example.com"), "Healthy"},
		{generated, claimed("route shop-admin-aaaaa already exposes example.com and is older"), "Degraded"},
		{generated, claimed("a route in another namespace holds example.com and is older than shop-bbbbb"), "Degraded"},
		{generated, admitted + ", " + rejected("ExtendedValidationFailed", "route shop-aaaaa"), "Degraded"},
		{written, claimed("route shop-aaaaa already exposes example.com and is older"), "Degraded"},
	} {
		var route routev1.Route
		require.NoError(t, yaml.Unmarshal(fmt.Appendf(nil, "{metadata: %s, status: {ingress: [%s]}}", row.metadata, row.routers), &route))
		assert.Equal(t, row.want, health(t, route), "%+v", row)
	}
}
