package view

import (
	"slices"

	plugintypes "github.com/argoproj/argo-rollouts/utils/plugin/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/rollouts-edge/rollouts-edge/pkg/apis/routing"
)

// KeepStatus readies a Rollout for the engine's conversion.
//
// A value that does not decode, such as "memory: 512MB", ends that conversion, and what sorts after it is lost. With no
// status the engine takes a release for the first one. The conversion that runs in that case ignores
// case and sorts capitals first, so it reads this second key before the spec. The usual one passes over it.
func KeepStatus(ro *unstructured.Unstructured) {
	if status, ok := ro.Object["status"]; ok {
		ro.Object["Status"] = status
	}
}

// WithoutOurPlugins takes the plugins that we stand in for out of the engine's ConfigMap. The engine reports a list that does not parse.
func WithoutOurPlugins(config *corev1.ConfigMap) error {
	const key = "trafficRouterPlugins"
	var plugins []plugintypes.PluginItem
	if parsed := yaml.Unmarshal([]byte(config.Data[key]), &plugins) == nil; !parsed || len(plugins) == 0 {
		return nil
	}
	kept, err := yaml.Marshal(slices.DeleteFunc(plugins, func(plugin plugintypes.PluginItem) bool { return routing.IsOurs(plugin.Name) }))
	config.Data[key] = string(kept)
	return err
}
