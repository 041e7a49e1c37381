package controller

import (
	"context"

	"github.com/argoproj/argo-rollouts/utils/defaults"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/rollouts-edge/rollouts-edge/internal/view"
)

// pluginlessClientset shows the engine its ConfigMap without the plugins that we stand in for.
type pluginlessClientset struct{ kubernetes.Interface }

func (c pluginlessClientset) CoreV1() coreclient.CoreV1Interface {
	return pluginlessGroup{c.Interface.CoreV1()}
}

type pluginlessGroup struct{ coreclient.CoreV1Interface }

func (g pluginlessGroup) ConfigMaps(namespace string) coreclient.ConfigMapInterface {
	return pluginlessConfigMaps{g.CoreV1Interface.ConfigMaps(namespace)}
}

type pluginlessConfigMaps struct{ coreclient.ConfigMapInterface }

func (c pluginlessConfigMaps) Get(ctx context.Context, name string, options metav1.GetOptions) (*corev1.ConfigMap, error) {
	config, err := c.ConfigMapInterface.Get(ctx, name, options)
	if err != nil || name != defaults.DefaultRolloutsConfigMapName {
		return config, err
	}
	return config, view.WithoutOurPlugins(config)
}
