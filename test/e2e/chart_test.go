package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

func helm(a *scene.App, values string, args ...string) (string, error) {
	file := filepath.Join(a.T.TempDir(), "values.yaml")
	require.NoError(a.T, os.WriteFile(file, []byte(values), 0o600))
	return shared.Run(a.Ctx(), "helm", append(args, "web", filepath.Join(shared.Root, "manifests", "chart"), "--namespace", a.Namespace, "--values", file)...)
}

func TestTheChartRunsACanary(t *testing.T) {
	a := newApp(t)
	gateway := scene.New(t, shared)
	const text = "{{ .Release.Name }}: \"yes\" # \\d\n- 007"
	web, calls := a.NewGatewayRoute("HTTPRoute", "web"), a.NewGatewayRoute("GRPCRoute", "calls")
	values := fmt.Sprintf(`
replicas: 2
ingresses:
  - name: public
    className: nginx
    annotations: {example.com/note: %[1]q, example.com/count: "007"}
    hosts:
      - host: %[2]s
        paths: [{path: /}, {path: /number, pathType: Exact, port: 80}, {path: /docs, pathType: ImplementationSpecific, service: docs, port: "8000"}]
  - {name: only-docs, className: edge, hosts: [{paths: [{service: docs, port: web}]}]}
  - {name: mesh, namespace: %[3]s, className: edge, hosts: [{host: "*.example.com"}]}
  - {name: shop, router: openshift, hosts: [{host: %[4]s}]}
routes: [{name: "123", host: %[5]s}]
httpRoutes: [{name: web, parentRefs: [%[6]s], hostnames: [%[7]s], rules: [{matches: [{path: {value: /}}]}, {matches: [{path: {value: /preview}}], backendRefs: [{name: web-canary, port: 80}]}]}]
grpcRoutes: [{name: calls, parentRefs: [%[6]s], hostnames: [%[8]s]}]
extraObjects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}, data: {text: %[1]q}}]
`, text, a.Host("public"), gateway.Namespace, a.Host("shop"), a.Host("main"), "{"+web.Parent+"}", a.Host("web"), a.Host("calls"))
	upgrade := func(version string, args ...string) {
		_, err := helm(a, values, append([]string{"upgrade", "--install", "--server-side=false", "--set", "image=web:" + version}, args...)...)
		require.NoError(t, err)
	}
	upgrade("v1")
	a.AwaitHealthy()
	upgrade("v2", "--set", "openshiftAsPlugin=true")
	a.AwaitPause(1)
	a.Serves("v2", 20, shared.Ingress[lab.PublicClass].At("http://"+a.Host("public")), shared.Router.At("http://"+a.Host("main")), shared.Router.At("http://"+a.Host("shop")))
	a.Serves("v2", 20, web.Entrance, calls.Entrance)
	web.AwaitSplit("web/80 web-canary/20; web-canary/1")

	assert.Equal(t, []string{"public"}, a.Rollout().Spec.Strategy.Canary.TrafficRouting.Nginx.StableIngresses)
	assert.Equal(t, []string{"mesh"}, gateway.IngressNames())
	public := a.GetIngress("public")
	var paths []string
	for _, path := range public.Spec.Rules[0].HTTP.Paths {
		paths = append(paths, fmt.Sprintln(path.Path, *path.PathType, path.Backend.Service.Name, path.Backend.Service.Port == networkingv1.ServiceBackendPort{Name: "http"}, path.Backend.Service.Port.Number))
	}
	assert.Equal(t, []string{"/ Prefix web true 0\n", "/number Exact web false 80\n", "/docs ImplementationSpecific docs false 8000\n"}, paths)
	assert.Subset(t, public.Annotations, map[string]string{"example.com/note": text, "example.com/count": "007"})
	extra, err := shared.Kube.CoreV1().ConfigMaps(a.Namespace).Get(a.Ctx(), "extra", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, text, extra.Data["text"])
	a.Finish()
}

func TestTheChartsSchemaRefusesMistakes(t *testing.T) {
	a := newApp(t)
	for values, says := range map[string]string{
		"replicas: 1":           "image",
		"{image: a, route: []}": "route",
		"{image: a, ingresses: [{name: a, hosts: [{paths: [{pathType: prefix}]}]}]}": "pathType",
	} {
		out, err := helm(a, values, "template")
		require.ErrorContains(t, err, "schema")
		assert.Contains(t, out, says)
	}
}

func TestTheChartsPodsSleepBeforeTheyStop(t *testing.T) {
	a := newApp(t)
	for _, row := range []struct{ values, kube, lifecycle string }{
		{"", "1.34", "{preStop: {sleep: {seconds: 10}}}"},
		{"pod: {terminationGracePeriodSeconds: 4}, container: {lifecycle: {stopSignal: SIGINT}}", "1.34", "{preStop: {sleep: {seconds: 4}}, stopSignal: SIGINT}"},
		{"container: {lifecycle: {preStop: {exec: {command: [drain]}}}}", "1.34", "{preStop: {exec: {command: [drain]}}}"},
		{"preStopSleepSeconds: 0", "1.34", "null"},
		{"", "1.29", "null"},
	} {
		out, err := helm(a, "{image: a, "+row.values+"}", "template", "--show-only=templates/rollout.yaml", "--kube-version="+row.kube)
		require.NoError(t, err)
		var ro v1alpha1.Rollout
		var want *corev1.Lifecycle
		require.NoError(t, errors.Join(yaml.Unmarshal([]byte(out), &ro), yaml.Unmarshal([]byte(row.lifecycle), &want)))
		assert.Equal(t, want, ro.Spec.Template.Spec.Containers[0].Lifecycle, row.values)
	}
}
