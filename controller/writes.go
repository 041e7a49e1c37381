package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"github.com/argoproj/argo-rollouts/pkg/client/clientset/versioned"
	"github.com/argoproj/argo-rollouts/pkg/client/clientset/versioned/scheme"
	rolloutclient "github.com/argoproj/argo-rollouts/pkg/client/clientset/versioned/typed/rollouts/v1alpha1"
	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/rollouts-edge/rollouts-edge/pkg/apis/routing"
)

// guardedClientset keeps the engine from ever changing a Rollout's trafficRouting. Its
// Update sends a whole typed Rollout, which lacks our fields and has our reserved keys.
type guardedClientset struct{ versioned.Interface }

func (c guardedClientset) ArgoprojV1alpha1() rolloutclient.ArgoprojV1alpha1Interface {
	return guardedGroup{c.Interface.ArgoprojV1alpha1()}
}

type guardedGroup struct {
	rolloutclient.ArgoprojV1alpha1Interface
}

func (g guardedGroup) Rollouts(namespace string) rolloutclient.RolloutInterface {
	return guardedRollouts{g.ArgoprojV1alpha1Interface.Rollouts(namespace), g.RESTClient()}
}

type guardedRollouts struct {
	rolloutclient.RolloutInterface
	rest rest.Interface
}

// Update sends what the stock controller would, with the stored trafficRouting.
//
// It must stay an update, since users depend on what that does to the pod template: it is stored in
// normal form, which Argo CD needs, and without the values that did not decode, which would cost the status.
func (c guardedRollouts) Update(ctx context.Context, ro *v1alpha1.Rollout, options metav1.UpdateOptions) (*v1alpha1.Rollout, error) {
	if !routing.HasNginx(ro) && !routing.HasOpenShift(ro) {
		return c.RolloutInterface.Update(ctx, ro, options)
	}
	request := func(verb string) *rest.Request {
		return c.rest.Verb(verb).Namespace(ro.Namespace).Resource(v1alpha1.RolloutGVR.Resource).Name(ro.Name)
	}
	// If this is another version than the engine's, the resourceVersion makes the update fail.
	read := request(http.MethodGet).Do(ctx)
	stored, _ := read.Raw()
	if err := read.Error(); err != nil {
		return nil, err
	}
	body, err := withStoredRouting(ro, stored)
	if err != nil {
		return nil, fmt.Errorf("keeping the trafficRouting of Rollout %q: %w", ro.Name, err)
	}
	reply := &v1alpha1.Rollout{}
	err = request(http.MethodPut).VersionedParams(&options, scheme.ParameterCodec).Body(body).Do(ctx).Into(reply)
	return withRoutingOf(ro, reply, err)
}

// withStoredRouting encodes a Rollout with the trafficRouting of another, which is given as JSON.
func withStoredRouting(ro *v1alpha1.Rollout, stored []byte) ([]byte, error) {
	var theirs struct {
		Spec struct {
			Strategy struct {
				Canary struct{ TrafficRouting *json.RawMessage }
			}
		}
	}
	whole, encodeErr := runtime.Encode(scheme.Codecs.LegacyCodec(v1alpha1.SchemeGroupVersion), ro)
	if err := errors.Join(encodeErr, json.Unmarshal(stored, &theirs)); err != nil {
		return nil, err
	}
	op, path := json.RawMessage(`"replace"`), json.RawMessage(`"/spec/strategy/canary/trafficRouting"`)
	return jsonpatch.Patch{{"op": &op, "path": &path, "value": theirs.Spec.Strategy.Canary.TrafficRouting}}.Apply(whole)
}

// rolloutPatch replaces a Rollout's conditions.
type rolloutPatch struct {
	Metadata struct {
		ResourceVersion string `json:"resourceVersion"`
	} `json:"metadata"`
	Status struct {
		Conditions []v1alpha1.RolloutCondition `json:"conditions,omitzero"`
	} `json:"status,omitzero"`
}

func (p rolloutPatch) send(ctx context.Context, client rolloutclient.RolloutInterface, ro *v1alpha1.Rollout, subresources ...string) (*v1alpha1.Rollout, error) {
	p.Metadata.ResourceVersion = ro.ResourceVersion
	body, err := json.Marshal(p)
	if err != nil {
		return nil, err
	}
	return client.Patch(ctx, ro.Name, types.MergePatchType, body, metav1.PatchOptions{}, subresources...)
}

// UpdateStatus cannot touch the spec, since status is a subresource.
func (c guardedRollouts) UpdateStatus(ctx context.Context, ro *v1alpha1.Rollout, options metav1.UpdateOptions) (*v1alpha1.Rollout, error) {
	truthful := ro.DeepCopy()
	unpadStable(truthful)
	reply, err := c.RolloutInterface.UpdateStatus(ctx, truthful, options)
	return withRoutingOf(ro, reply, err)
}

// withRoutingOf gives a reply the request's routing, because it replaces the engine's working copy in mid-pass.
func withRoutingOf(request, reply *v1alpha1.Rollout, err error) (*v1alpha1.Rollout, error) {
	if err == nil && reply.Spec.Strategy.Canary != nil {
		reply.Spec.Strategy.Canary.TrafficRouting = routing.Of(request).DeepCopy()
	}
	return reply, err
}
