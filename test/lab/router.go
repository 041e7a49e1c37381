package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	routev1 "github.com/openshift/api/route/v1"
	routeclient "github.com/openshift/client-go/route/clientset/versioned"
	routeinformers "github.com/openshift/client-go/route/informers/externalversions/route/v1"
	routelisters "github.com/openshift/client-go/route/listers/route/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	discoveryinformers "k8s.io/client-go/informers/discovery/v1"
	"k8s.io/client-go/kubernetes"
	discoverylisters "k8s.io/client-go/listers/discovery/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

const (
	// RouterName is the lab's router in a Route's status.
	RouterName = "default"
	// OtherShard is a label that keeps the lab's router off a Route.
	OtherShard = "lab/other-shard"

	routerHostname = "router.lab.test"
	// batching is how long a change waits for others before a reload, unless reloads are kept
	// apart. Then a router that has been idle reloads at the first change, as OpenShift's does.
	batching = 250 * time.Millisecond
)

// routerStandIn is a stand-in for the controller in OpenShift's router: it admits
// the oldest Route for each host and path, and configures a real HAProxy.
type routerStandIn struct {
	lab        *Lab
	options    FleetOptions
	work       *loop
	routes     routelisters.RouteLister
	endpoints  discoverylisters.EndpointSliceLister
	haproxy    *haproxy
	rejections map[types.UID]rejection
}

func (l *Lab) startOpenShift() error {
	fleet, err := l.StartRouter(l.ctx, FleetOptions{Name: RouterName, Replicas: l.options.Replicas, Reloads: l.options.Reloads})
	if err != nil {
		return err
	}
	l.Fleets[RouterName], l.Router = fleet, fleet.Replicas[0].Proxy
	return l.startIngressToRoute()
}

// StartRouter runs a router until ctx ends. Any but the lab's own serves the Routes that have its name in the label OtherShard.
func (l *Lab) StartRouter(ctx context.Context, options FleetOptions) (*Fleet, error) {
	shard := func(list *metav1.ListOptions) {
		if list.LabelSelector = "!" + OtherShard; options.Name != RouterName {
			list.LabelSelector = OtherShard + "=" + options.Name
		}
	}
	return l.NewFleet(ctx, "router", options, func(name string, proxy Proxy, server string) error {
		config := rest.CopyConfig(l.Config)
		config.Host = server
		kube, kubeErr := kubernetes.NewForConfig(config)
		routeAPI, routeErr := routeclient.NewForConfig(config)
		if err := errors.Join(kubeErr, routeErr); err != nil {
			return err
		}
		routes := routeinformers.NewFilteredRouteInformer(routeAPI, options.Namespace, 0, cache.Indexers{}, shard)
		endpoints := discoveryinformers.NewEndpointSliceInformer(kube, options.Namespace, 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
		r := &routerStandIn{
			lab: l, options: options, work: l.newLoop(ctx, name), haproxy: &haproxy{lab: l, ctx: ctx, name: name, proxy: proxy},
			routes: routelisters.NewRouteLister(routes.GetIndexer()), endpoints: discoverylisters.NewEndpointSliceLister(endpoints.GetIndexer()),
		}
		delay := max(0, batching-options.Reloads)
		changed := func(metav1.Object) { r.work.queue.AddAfter(cache.ObjectName{}, delay) }
		defer changed(nil)
		return errors.Join(on(routes, changed), on(endpoints, changed), r.work.run(1, r.sync, routes, endpoints))
	})
}

func (r *routerStandIn) sync(cache.ObjectName) error {
	routes, err := r.routes.List(labels.Everything())
	if err != nil {
		return err
	}
	slices.SortFunc(routes, func(a, b *routev1.Route) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.UID, b.UID))
	})
	admitted, rejections := r.admit(routes)
	var errs []error
	if wait := time.Until(r.haproxy.reloaded.Add(r.options.Reloads)); wait > 0 {
		r.work.queue.AddAfter(cache.ObjectName{}, wait)
	} else {
		errs = append(errs, r.haproxy.serve(admitted, r.endpoints))
	}
	for _, route := range routes {
		errs = append(errs, r.judge(route, rejections[route.UID].message))
	}
	return errors.Join(errs...)
}

type rejection struct{ resourceVersion, message string }

// admit takes Routes oldest first. The oldest for a host keeps other namespaces off it.
func (r *routerStandIn) admit(routes []*routev1.Route) (admitted []*routev1.Route, rejections map[types.UID]rejection) {
	claims, owners := map[[2]string]*routev1.Route{}, map[string]string{}
	rejections = map[types.UID]rejection{}
	for _, route := range routes {
		host, at, why := route.Spec.Host, [2]string{route.Spec.Host, route.Spec.Path}, ""
		switch last, winner := r.rejections[route.UID], claims[at]; {
		case r.options.Wildcards && last.resourceVersion == route.ResourceVersion:
			why = last.message
		case owners[host] != "" && owners[host] != route.Namespace:
			why = fmt.Sprintf("a route in another namespace holds %s and is older than %s", host, route.Name)
		case winner != nil && r.options.Wildcards:
			why = fmt.Sprintf("route %s/%s has host %s", winner.Namespace, winner.Name, host)
		case winner != nil:
			why = fmt.Sprintf("route %s already exposes %s and is older", winner.Name, host)
		default:
			claims[at], owners[host], admitted = route, route.Namespace, append(admitted, route)
			continue
		}
		rejections[route.UID] = rejection{route.ResourceVersion, why}
	}
	r.rejections = rejections
	return admitted, rejections
}

func (r *routerStandIn) judge(route *routev1.Route, rejected string) error {
	verdict := routev1.RouteIngressCondition{Type: routev1.RouteAdmitted, Status: corev1.ConditionTrue}
	if rejected != "" {
		verdict.Status, verdict.Reason, verdict.Message = corev1.ConditionFalse, "HostAlreadyClaimed", rejected
	}
	ours := func(shard routev1.RouteIngress) bool { return shard.RouterName == r.options.Name }
	if i := slices.IndexFunc(route.Status.Ingress, ours); i >= 0 && route.Status.Ingress[i].Conditions[0] == verdict {
		return nil
	}
	route = route.DeepCopy()
	route.Status.Ingress = append(slices.DeleteFunc(route.Status.Ingress, ours), routev1.RouteIngress{
		Host: route.Spec.Host, RouterName: r.options.Name, RouterCanonicalHostname: routerHostname, Conditions: []routev1.RouteIngressCondition{verdict},
	})
	_, err := r.lab.Routes.RouteV1().Routes(route.Namespace).UpdateStatus(r.lab.ctx, route, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
