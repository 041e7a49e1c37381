package lab

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"

	routev1 "github.com/openshift/api/route/v1"
	routeinformers "github.com/openshift/client-go/route/informers/externalversions/route/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/utils/ptr"
)

const (
	// OpenShiftClass is the ingress class whose Ingresses become Routes. So do those with no class.
	OpenShiftClass = "openshift-default"
	// Paused is an annotation on an Ingress that stops the stand-in from acting on it.
	Paused = "lab/paused"
)

// ingressToRoute is a stand-in for OpenShift's ingress-to-route controller. It keeps one Route for
// each host and path, and undoes every change to one that it controls, except to the weight of spec.to.
type ingressToRoute struct {
	lab   *Lab
	cache informers.SharedInformerFactory
	// pace makes twins come one by one. OpenShift makes about five a second.
	pace flowcontrol.RateLimiter
}

func (l *Lab) startIngressToRoute() error {
	_, err := l.Kube.NetworkingV1().IngressClasses().Create(l.ctx, &networkingv1.IngressClass{
		ObjectMeta: metav1.ObjectMeta{Name: OpenShiftClass}, Spec: networkingv1.IngressClassSpec{Controller: routev1.IngressToRouteIngressClassControllerName},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	c := &ingressToRoute{l, informers.NewSharedInformerFactory(l.Kube, 0), flowcontrol.NewTokenBucketRateLimiter(30, 10)}
	work := l.newLoop(l.ctx, "ingress-to-route")
	ingresses, secrets, services := c.cache.Networking().V1().Ingresses(), c.cache.Core().V1().Secrets().Informer(), c.cache.Core().V1().Services().Informer()
	routes := routeinformers.NewRouteInformer(l.Routes, metav1.NamespaceAll, 0, cache.Indexers{})
	wholeNamespace := func(object metav1.Object) {
		all, _ := ingresses.Lister().Ingresses(object.GetNamespace()).List(labels.Everything())
		for _, ing := range all {
			work.queue.Add(cache.MetaObjectToName(ing))
		}
	}
	return errors.Join(
		on(ingresses.Informer(), func(ing metav1.Object) { work.queue.Add(cache.MetaObjectToName(ing)) }),
		on(routes, func(route metav1.Object) {
			if owner := metav1.GetControllerOf(route); owner != nil {
				work.queue.Add(cache.NewObjectName(route.GetNamespace(), owner.Name))
			}
		}),
		on(secrets, wholeNamespace), on(services, wholeNamespace),
		work.run(2, c.sync, ingresses.Informer(), secrets, services, routes))
}

func (c *ingressToRoute) sync(name cache.ObjectName) error {
	ing, _ := c.cache.Networking().V1().Ingresses().Lister().Ingresses(name.Namespace).Get(name.Name)
	if ing == nil || ptr.Deref(ing.Spec.IngressClassName, OpenShiftClass) != OpenShiftClass || ing.Annotations[Paused] != "" {
		return nil
	}
	ctx, api := c.lab.ctx, c.lab.Routes.RouteV1().Routes(ing.Namespace)
	list, err := api.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	unclaimed := slices.DeleteFunc(list.Items, func(route routev1.Route) bool { return !metav1.IsControlledBy(&route, ing) })
	var errs []error
	served := len(ing.Status.LoadBalancer.Ingress) > 0
	keptAdmitted := false
	for _, wanted := range c.routesFor(ing) {
		i := slices.IndexFunc(unclaimed, func(route routev1.Route) bool {
			return route.Spec.Host == wanted.Spec.Host && route.Spec.Path == wanted.Spec.Path
		})
		if i < 0 {
			c.pace.Accept()
			_, err := api.Create(ctx, wanted, metav1.CreateOptions{})
			errs = append(errs, err)
			continue
		}
		keptAdmitted = keptAdmitted || Admitted(&unclaimed[i])
		errs = append(errs, c.revert(&unclaimed[i], wanted))
		unclaimed = slices.Delete(unclaimed, i, i+1)
	}
	// The router's address leaves the Ingress's status with an admitted Route, and comes with one.
	for _, route := range unclaimed {
		served = served && !Admitted(&route)
		errs = append(errs, api.Delete(ctx, route.Name, metav1.DeleteOptions{}))
	}
	return errors.Join(append(errs, c.publish(ing, served || keptAdmitted))...)
}

// Admitted reports whether a router admits the Route.
func Admitted(route *routev1.Route) bool {
	return slices.ContainsFunc(route.Status.Ingress, func(shard routev1.RouteIngress) bool {
		return len(shard.Conditions) > 0 && shard.Conditions[0].Status == corev1.ConditionTrue
	})
}

func (c *ingressToRoute) publish(ing *networkingv1.Ingress, served bool) error {
	if served == (len(ing.Status.LoadBalancer.Ingress) > 0) {
		return nil
	}
	ing = ing.DeepCopy()
	ing.Status.LoadBalancer.Ingress = nil
	if served {
		ing.Status.LoadBalancer.Ingress = []networkingv1.IngressLoadBalancerIngress{{Hostname: routerHostname}}
	}
	_, err := c.lab.Kube.NetworkingV1().Ingresses(ing.Namespace).UpdateStatus(c.lab.ctx, ing, metav1.UpdateOptions{})
	return err
}

// replacement is one operation of a JSON patch.
type replacement struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value"`
}

// revert writes with no resourceVersion, as OpenShift does, so it can attach a Route that was just detached.
func (c *ingressToRoute) revert(route, wanted *routev1.Route) error {
	wanted.Spec.To.Weight = route.Spec.To.Weight
	if wanted.Spec.TLS != nil && route.Spec.TLS != nil {
		wanted.Spec.TLS.InsecureEdgeTerminationPolicy = route.Spec.TLS.InsecureEdgeTerminationPolicy
	}
	if reflect.DeepEqual(route.Spec, wanted.Spec) && maps.Equal(route.Annotations, wanted.Annotations) {
		return nil
	}
	spec, _ := json.Marshal(wanted.Spec)
	annotations, _ := json.Marshal(wanted.Annotations)
	owners, _ := json.Marshal(wanted.OwnerReferences)
	patch, err := json.Marshal([]replacement{{"add", "/spec", spec}, {"add", "/metadata/annotations", annotations}, {"add", "/metadata/ownerReferences", owners}})
	if err == nil {
		_, err = c.lab.Routes.RouteV1().Routes(route.Namespace).Patch(c.lab.ctx, route.Name, types.JSONPatchType, patch, metav1.PatchOptions{})
	}
	return err
}

func (c *ingressToRoute) routesFor(ing *networkingv1.Ingress) []*routev1.Route {
	var routes []*routev1.Route
	for _, rule := range ing.Spec.Rules {
		tls, ok := c.tlsFor(ing, rule.Host)
		if rule.Host == "" || rule.HTTP == nil || !ok {
			continue
		}
		for _, path := range rule.HTTP.Paths {
			if path.Backend.Service == nil || *path.PathType == networkingv1.PathTypeExact {
				continue
			}
			if port, ok := c.portFor(ing.Namespace, path.Backend.Service); ok {
				routes = append(routes, &routev1.Route{
					ObjectMeta: metav1.ObjectMeta{
						GenerateName: ing.Name + "-", Labels: ing.Labels, Annotations: ing.Annotations,
						OwnerReferences: []metav1.OwnerReference{{APIVersion: "networking.k8s.io/v1", Kind: "Ingress", Name: ing.Name, UID: ing.UID, Controller: ptr.To(true)}},
					},
					Spec: routev1.RouteSpec{
						Host: rule.Host, Path: path.Path, Port: port, TLS: tls.DeepCopy(), WildcardPolicy: routev1.WildcardPolicyNone,
						To: routev1.RouteTargetReference{Kind: "Service", Name: path.Backend.Service.Name},
					},
				})
			}
		}
	}
	return routes
}

func (c *ingressToRoute) tlsFor(ing *networkingv1.Ingress, host string) (*routev1.TLSConfig, bool) {
	for _, tls := range ing.Spec.TLS {
		if !slices.Contains(tls.Hosts, host) {
			continue
		}
		secret, err := c.cache.Core().V1().Secrets().Lister().Secrets(ing.Namespace).Get(tls.SecretName)
		if err != nil {
			return nil, false
		}
		return &routev1.TLSConfig{
			Termination: routev1.TLSTerminationEdge, InsecureEdgeTerminationPolicy: routev1.InsecureEdgeTerminationPolicyRedirect,
			Certificate: string(secret.Data[corev1.TLSCertKey]), Key: string(secret.Data[corev1.TLSPrivateKeyKey]),
		}, true
	}
	return nil, true
}

func (c *ingressToRoute) portFor(namespace string, backend *networkingv1.IngressServiceBackend) (*routev1.RoutePort, bool) {
	service, err := c.cache.Core().V1().Services().Lister().Services(namespace).Get(backend.Name)
	if err != nil {
		return nil, false
	}
	for _, port := range service.Spec.Ports {
		switch {
		case port.Port != backend.Port.Number && (port.Name == "" || port.Name != backend.Port.Name):
		case port.Name == "":
			return nil, true
		default:
			return &routev1.RoutePort{TargetPort: intstr.FromString(port.Name)}, true
		}
	}
	return nil, false
}
