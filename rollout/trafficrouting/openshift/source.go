package openshift

import (
	"context"
	"errors"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	routev1 "github.com/openshift/api/route/v1"
	routeclient "github.com/openshift/client-go/route/clientset/versioned"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/rollouts-edge/rollouts-edge/internal/watched"
	"github.com/rollouts-edge/rollouts-edge/pkg/apis/routing"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// Source provides the Routes, which a cluster may lack or withhold.
type Source interface {
	// Need has the Routes loaded, and returns them or why they cannot be had.
	Need(ctx context.Context) (*core.Cache[*routev1.Route], error)
	// Loaded returns the Routes if they are at hand, or nil.
	Loaded() *core.Cache[*routev1.Route]
	// Run keeps them current until ctx ends.
	Run(ctx context.Context, changed func([]core.Key)) error
}

var (
	errNoAPI   = errors.New("this cluster does not serve route.openshift.io/v1; install the Route API, or remove the openshift block")
	errNoRight = errors.New("the controller may not list and watch routes.route.openshift.io; grant it get, list, watch and patch on them")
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

// watchedSource watches the Routes of each namespace in which a Rollout names some, or an earlier run left some borrowed.
type watchedSource struct {
	objects *watched.Objects[*route]
	// whole stands for a caller of Need, which is given all Routes in scope.
	whole types.NamespacedName
}

// NewSource returns the Routes of a namespace, or of all for "".
func NewSource(client routeclient.Interface, namespace string) Source {
	return watchedSource{whole: types.NamespacedName{Namespace: namespace}, objects: watched.New(watched.API[*route]{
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
	}, namespace)}
}

func (s watchedSource) Need(ctx context.Context) (*core.Cache[*route], error) {
	return s.objects.Need(ctx, s.whole, labels.Nothing(), true)
}

func (s watchedSource) Loaded() *core.Cache[*route] { return s.objects.Loaded(s.whole.Namespace) }

func (s watchedSource) Run(ctx context.Context, changed func([]core.Key)) error {
	s.objects.Run(ctx, changed)
	return nil
}

// need returns the Routes beside a Rollout that names some.
func (r *Router) need(ctx context.Context, pass core.Pass) (*core.Cache[*route], error) {
	source, ok := r.config.Routes.(watchedSource)
	if !ok {
		return r.config.Routes.Need(ctx)
	}
	selector := labels.Nothing()
	if spec, _ := routing.OpenShiftOf(pass.Rollout); spec != nil {
		selector, _ = metav1.LabelSelectorAsSelector(spec.RouteSelector) // it is valid, or the block would not be
	}
	return source.objects.Need(ctx, nameOf(pass.Rollout), selector, pass.History.Waits())
}

// loaded returns a namespace's Routes if they are at hand, or nil.
func (r *Router) loaded(namespace string) *core.Cache[*route] {
	if source, ok := r.config.Routes.(watchedSource); ok {
		return source.objects.Loaded(namespace)
	}
	return r.config.Routes.Loaded()
}

// Forget implements core.Forgetter.
func (r *Router) Forget(rollout types.NamespacedName) {
	if source, ok := r.config.Routes.(watchedSource); ok {
		source.objects.Leave(rollout)
	}
}

func nameOf(ro *v1alpha1.Rollout) types.NamespacedName {
	return types.NamespacedName{Namespace: ro.Namespace, Name: ro.Name}
}

// fixedSource holds Routes that were read once.
type fixedSource struct{ routes *core.Cache[*route] }

// FixedSource returns a Source of the given Routes, which it takes over.
func FixedSource(routes ...*routev1.Route) (Source, error) {
	loaded, err := core.NewCache(kindRoute, nil, routeKeys)
	if err != nil {
		return nil, err
	}
	for _, each := range routes {
		slim(each)
	}
	return fixedSource{loaded}, loaded.Load(routes...)
}

func (s fixedSource) Need(context.Context) (*core.Cache[*route], error) { return s.routes, nil }
func (s fixedSource) Loaded() *core.Cache[*route]                       { return s.routes }
func (fixedSource) Run(context.Context, func([]core.Key)) error         { return nil }
