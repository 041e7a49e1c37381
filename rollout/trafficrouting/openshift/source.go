package openshift

import (
	"context"
	"fmt"

	routev1 "github.com/openshift/api/route/v1"
	routeclient "github.com/openshift/client-go/route/clientset/versioned"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/rollouts-edge/rollouts-edge/internal/watched"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

var (
	errNoAPI   = fmt.Errorf("%w route.openshift.io/v1; install the Route API, or remove the openshift block", watched.ErrAbsent)
	errNoRight = fmt.Errorf("%w routes.route.openshift.io; grant it get, list, watch and patch on them", watched.ErrForbidden)
)

// protobuf is the Route's own generated encoding, which fails on no Route, and on nothing that it has encoded.
var protobuf = watched.Codec[*route]{
	Encode: func(r *route) []byte {
		data, _ := r.Marshal()
		return data
	},
	Decode: func(data []byte) *route {
		r := &route{}
		_ = r.Unmarshal(data)
		return r
	},
}

// routeAPI describes the Routes. client may be nil where nothing is watched.
func routeAPI(client routeclient.Interface) watched.API[*route] {
	return watched.API[*route]{
		Kind: kindRoute, Empty: &route{}, Keys: routeKeys, Slim: slim, Codec: &protobuf, HeldLabel: core.BorrowedLabel,
		In: func(namespace string) *cache.ListWatch {
			api := client.RouteV1().Routes(namespace)
			return &cache.ListWatch{WatchFuncWithContext: api.Watch, ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return api.List(ctx, options)
			}}
		},
		Explain: func(err error) error {
			// A missing permission hides a missing API.
			_, absent := client.Discovery().ServerResourcesForGroupVersion(routev1.GroupVersion.String())
			if apierrors.IsNotFound(err) || apierrors.IsNotFound(absent) {
				return errNoAPI
			}
			return errNoRight
		},
	}
}
