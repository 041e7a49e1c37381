package controller

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"

	"github.com/rollouts-edge/rollouts-edge/rollout/routers"
)

// flooredClientset keeps the engine from removing pods that a proxy may still send requests to.
type flooredClientset struct {
	kubernetes.Interface
	// set is filled in once the engine has been built on this client.
	set **routers.Set
}

func (c flooredClientset) AppsV1() appsclient.AppsV1Interface {
	return flooredGroup{c.Interface.AppsV1(), c.set}
}

type flooredGroup struct {
	appsclient.AppsV1Interface
	set **routers.Set
}

func (g flooredGroup) ReplicaSets(namespace string) appsclient.ReplicaSetInterface {
	return flooredReplicaSets{g.AppsV1Interface.ReplicaSets(namespace), g.set}
}

type flooredReplicaSets struct {
	appsclient.ReplicaSetInterface
	set **routers.Set
}

func (c flooredReplicaSets) Update(ctx context.Context, rs *appsv1.ReplicaSet, options metav1.UpdateOptions) (*appsv1.ReplicaSet, error) {
	send := func(rs *appsv1.ReplicaSet) (*appsv1.ReplicaSet, error) {
		return c.ReplicaSetInterface.Update(ctx, rs, options)
	}
	if *c.set == nil {
		return send(rs)
	}
	return (*c.set).UpdateReplicaSet(rs, send)
}
