package lab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"
)

// ArgoCDNamespace has Argo CD's settings and Applications.
const ArgoCDNamespace = "argocd"

// ArgoCDSettings is the file of settings that we ship for Argo CD.
func (l *Lab) ArgoCDSettings() string {
	return filepath.Join(l.Root, "manifests", "argocd", "argocd-cm.yaml")
}

// StartArgoCD runs the real application controller and repo server, with our settings and a project named default.
// The program has no CRDs, so these two accept any field.
func (l *Lab) StartArgoCD() error {
	var manifest string
	for plural, kind := range map[string]string{"applications": "Application", "appprojects": "AppProject"} {
		manifest += fmt.Sprintf(`---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]s.argoproj.io}, spec: {group: argoproj.io, scope: Namespaced, names: {plural: %[1]s, kind: %[2]s},
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}
`, plural, kind)
	}
	manifest += `---
{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm, labels: {app.kubernetes.io/part-of: argocd}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: argocd-secret, labels: {app.kubernetes.io/part-of: argocd}}, stringData: {server.secretkey: lab}}
---
{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: default}, spec: {sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}]}}
`
	settings, readErr := os.ReadFile(l.ArgoCDSettings())
	patch, decodeErr := yaml.YAMLToJSON(settings)
	if err := errors.Join(readErr, decodeErr, l.CreateNamespace(l.ctx, ArgoCDNamespace), l.Apply(l.ctx, ArgoCDNamespace, []byte(manifest))); err != nil {
		return err
	}
	if _, err := l.Kube.CoreV1().ConfigMaps(ArgoCDNamespace).Patch(l.ctx, "argocd-cm", types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return err
	}

	redis, repos := nextPort(), nextPort()
	component := func(name string, args ...string) error {
		cmd := l.command(l.ctx, "argocd", append(args, "--redis=127.0.0.1:"+redis, "--metrics-port="+nextPort())...)
		cmd.Env = append(cmd.Env, "ARGOCD_BINARY_NAME="+name, "ARGOCD_FAKE_IN_CLUSTER=true", "ARGOCD_GPG_ENABLED=false", "TMPDIR="+l.Dir)
		_, err := l.start(name, cmd)
		return err
	}
	_, err := l.start("redis", l.command(l.ctx, "redis-server", "--bind", "127.0.0.1", "--port", redis, "--save", ""))
	return errors.Join(err, l.awaitListener("127.0.0.1:"+redis),
		component("argocd-repo-server", "--disable-tls", "--port="+repos), l.awaitListener("127.0.0.1:"+repos),
		component("argocd-application-controller", "--namespace="+ArgoCDNamespace, "--repo-server-plaintext", "--repo-server=127.0.0.1:"+repos, "--persist-resource-health"))
}
