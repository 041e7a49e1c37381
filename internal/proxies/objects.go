package proxies

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	log "github.com/sirupsen/logrus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

const (
	namePrefix  = "rollouts-edge-marker-"
	callTimeout = 5 * time.Second
	// cleanUpRetry is the pause after a marker could not be deleted.
	cleanUpRetry = 5 * time.Second
)

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return fmt.Sprintf("%x", sum[:6])
}

// controller is the value of core.MarkerLabel on this controller's markers.
func (c *Confirmer) controller() string { return digest(c.Home, c.InstanceID) }

// markerName returns where the marker is by which a fleet confirms for a Rollout.
func (c *Confirmer) markerName(fleet Fleet, ro *v1alpha1.Rollout) types.NamespacedName {
	if fleet.kind.Shared {
		return types.NamespacedName{Namespace: c.Home, Name: namePrefix + digest(c.controller(), fleet.String())}
	}
	return types.NamespacedName{Namespace: ro.Namespace, Name: namePrefix + digest(c.controller(), fleet.String(), ro.Namespace, ro.Name)}
}

// describe returns a marker that lacks only its token.
func (c *Confirmer) describe(fleet Fleet, ro *v1alpha1.Rollout, like metav1.Object) core.Marker {
	name := c.markerName(fleet, ro)
	marker := core.Marker{Proxy: fleet.name, Like: like, Host: name.Name + ".invalid", ObjectMeta: metav1.ObjectMeta{
		Namespace: name.Namespace, Name: name.Name, Labels: map[string]string{core.MarkerLabel: c.controller()}, Annotations: core.NoDNS(),
	}}
	if !fleet.kind.Shared {
		marker.OwnerReferences = []metav1.OwnerReference{{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: core.KindRollout, Name: ro.Name, UID: ro.UID}}
	}
	return marker
}

func encode(kind *core.ProxyKind, marker core.Marker) (objects []*unstructured.Unstructured, _ error) {
	for _, object := range kind.Objects(marker) {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		if err != nil {
			return nil, err
		}
		delete(fields, "status")
		objects = append(objects, &unstructured.Unstructured{Object: fields})
	}
	return objects, nil
}

// apply writes a marker's objects, and creates those that are missing.
func (c *Confirmer) apply(ctx context.Context, fleet Fleet, marker core.Marker) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	objects, err := encode(fleet.kind, marker)
	for i := 0; i < len(objects) && err == nil; i++ {
		_, err = c.Dynamic.Resource(fleet.kind.Resource).Namespace(marker.Namespace).Apply(ctx, objects[i].GetName(), objects[i], metav1.ApplyOptions{FieldManager: core.FieldManager, Force: true})
	}
	if err != nil {
		return fmt.Errorf("no proxy of %s can confirm, since its marker cannot be written (%w); install the manifests made with PROXIES=1, and exempt objects labelled %s from admission policies",
			fleet, err, core.MarkerLabel)
	}
	return nil
}

// remove deletes a marker's objects, the last first.
func (c *Confirmer) remove(ctx context.Context, kind *core.ProxyKind, marker core.Marker) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	objects, err := encode(kind, marker)
	for i := len(objects) - 1; i >= 0 && err == nil; i-- {
		err = unlessWithheld(c.Dynamic.Resource(kind.Resource).Namespace(marker.Namespace).Delete(ctx, objects[i].GetName(), metav1.DeleteOptions{}))
	}
	return err
}

// unlessWithheld passes over what no retry can change: an object or an API that is not there, and a right that was not given.
func unlessWithheld(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

// Sweep deletes the markers that an earlier run of this controller has left, also one with other flags.
func (c *Confirmer) Sweep(ctx context.Context) {
	_ = wait.PollUntilContextCancel(ctx, cleanUpRetry, true, func(ctx context.Context) (bool, error) { // it fails only when ctx ends
		var err error
		for _, kind := range c.Kinds {
			err = errors.Join(err, c.sweep(ctx, kind))
		}
		if err != nil {
			log.Warnf("Cannot delete old markers yet: %v", err)
		}
		return err == nil, nil
	})
}

func (c *Confirmer) sweep(ctx context.Context, kind *core.ProxyKind) error {
	namespace, api := c.Namespace, c.Dynamic.Resource(kind.Resource)
	if kind.Shared {
		namespace = c.Home
	}
	left, err := api.Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: core.MarkerLabel + "=" + c.controller(), ResourceVersion: "0"})
	if err != nil {
		return unlessWithheld(err)
	}
	for _, object := range left.Items {
		// One that is taken up from here on gets a new token, which fails the precondition.
		if !c.inUse(object.GetNamespace(), object.GetName()) {
			err = errors.Join(err, unlessWithheld(api.Namespace(object.GetNamespace()).Delete(ctx, object.GetName(), core.DeleteOptions(&object))))
		}
	}
	return err
}

func (c *Confirmer) inUse(namespace, object string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name := range c.markers {
		if name.Namespace == namespace && strings.HasPrefix(object, name.Name) {
			return true
		}
	}
	return false
}
