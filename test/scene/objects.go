package scene

import (
	"fmt"
	"reflect"
	"strings"

	routev1 "github.com/openshift/api/route/v1"
	"github.com/stretchr/testify/require"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
)

// NginxPrefix is the start of ingress-nginx's annotations.
const NginxPrefix = "nginx.ingress.kubernetes.io/"

// Host returns the host of the Ingress or Route of that name.
func (a *App) Host(name string) string { return name + "." + a.Namespace + ".test" }

// Path returns an Ingress path to a Service's port 80.
func Path(path, service string) networkingv1.HTTPIngressPath {
	return networkingv1.HTTPIngressPath{Path: path, PathType: ptr.To(networkingv1.PathTypePrefix), Backend: networkingv1.IngressBackend{
		Service: &networkingv1.IngressServiceBackend{Name: service, Port: networkingv1.ServiceBackendPort{Number: 80}},
	}}
}

// Rule returns an Ingress rule.
func Rule(host string, paths ...networkingv1.HTTPIngressPath) networkingv1.IngressRule {
	return networkingv1.IngressRule{Host: host, IngressRuleValue: networkingv1.IngressRuleValue{HTTP: &networkingv1.HTTPIngressRuleValue{Paths: paths}}}
}

// Paths is an edit that gives an Ingress's first rule these paths.
func Paths(paths ...networkingv1.HTTPIngressPath) func(*networkingv1.Ingress) {
	return func(ing *networkingv1.Ingress) { ing.Spec.Rules[0].HTTP.Paths = paths }
}

// Class is an edit that sets an Ingress's class.
func Class(class string) func(*networkingv1.Ingress) {
	return func(ing *networkingv1.Ingress) { ing.Spec.IngressClassName = &class }
}

// Ingress creates an Ingress that leads / to stable, after edits, and returns its entrance.
func (a *App) Ingress(name string, edits ...func(*networkingv1.Ingress)) lab.Entrance {
	a.T.Helper()
	ing := &networkingv1.Ingress{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{}},
		Spec:       networkingv1.IngressSpec{IngressClassName: ptr.To(lab.PublicClass), Rules: []networkingv1.IngressRule{Rule(a.Host(name), Path("/", "stable"))}},
	}
	for _, edit := range edits {
		edit(ing)
	}
	_, err := a.Lab.Kube.NetworkingV1().Ingresses(a.Namespace).Create(a.Ctx(), ing, metav1.CreateOptions{})
	require.NoError(a.T, err)
	proxy, ok := a.Lab.Ingress[ptr.Deref(ing.Spec.IngressClassName, "")]
	if !ok {
		proxy = a.Lab.Router
	}
	return proxy.At("http://" + a.Host(name) + "/")
}

// GetIngress returns an Ingress, or an empty one if it does not exist.
func (a *App) GetIngress(name string) *networkingv1.Ingress {
	ing, err := a.Lab.Kube.NetworkingV1().Ingresses(a.Namespace).Get(a.Ctx(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &networkingv1.Ingress{}
	}
	require.NoError(a.T, err)
	return ing
}

// Ingresses returns the namespace's Ingresses, by name.
func (a *App) Ingresses() []networkingv1.Ingress {
	a.T.Helper()
	list, err := a.Lab.Kube.NetworkingV1().Ingresses(a.Namespace).List(a.Ctx(), metav1.ListOptions{})
	require.NoError(a.T, err)
	return list.Items
}

// IngressNames returns the names of the namespace's Ingresses, in order.
func (a *App) IngressNames() (names []string) {
	for _, ing := range a.Ingresses() {
		names = append(names, ing.Name)
	}
	return names
}

// EditIngress changes an Ingress.
func (a *App) EditIngress(name string, edit func(*networkingv1.Ingress)) {
	a.T.Helper()
	require.NoError(a.T, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		ing := a.GetIngress(name)
		edit(ing)
		_, err := a.Lab.Kube.NetworkingV1().Ingresses(a.Namespace).Update(a.Ctx(), ing, metav1.UpdateOptions{})
		return err
	}))
}

// DeleteIngress deletes an Ingress.
func (a *App) DeleteIngress(name string) {
	a.T.Helper()
	require.NoError(a.T, a.Lab.Kube.NetworkingV1().Ingresses(a.Namespace).Delete(a.Ctx(), name, metav1.DeleteOptions{}))
}

// AwaitAnnotation waits until an Ingress's annotation has a value, or for "" is absent.
func (a *App) AwaitAnnotation(ingress, key, value string) {
	a.T.Helper()
	Becomes(a, [2]string{ingress, value}, func() [2]string { ing := a.GetIngress(ingress); return [2]string{ing.Name, ing.Annotations[key]} })
}

// AwaitCanaryWeight waits until the canary of a stable Ingress has a weight.
func (a *App) AwaitCanaryWeight(stable string, weight int) {
	a.T.Helper()
	a.AwaitAnnotation(a.Name+"-"+stable+"-canary", NginxPrefix+"canary-weight", fmt.Sprint(weight))
}

// Backend returns a Route's backend.
func Backend(service string, weight int32) routev1.RouteTargetReference {
	return routev1.RouteTargetReference{Kind: "Service", Name: service, Weight: &weight}
}

// Backends is an edit that sets a Route's backends.
func Backends(to routev1.RouteTargetReference, alternates ...routev1.RouteTargetReference) func(*routev1.Route) {
	return func(route *routev1.Route) { route.Spec.To, route.Spec.AlternateBackends = to, alternates }
}

// Route creates a Route to stable, after edits, and returns its entrance.
func (a *App) Route(name string, edits ...func(*routev1.Route)) lab.Entrance {
	a.T.Helper()
	route := &routev1.Route{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{}, Labels: map[string]string{}},
		Spec:       routev1.RouteSpec{Host: a.Host(name), To: Backend("stable", 100), Port: &routev1.RoutePort{TargetPort: intstr.FromString("http")}},
	}
	for _, edit := range edits {
		edit(route)
	}
	_, err := a.Lab.Routes.RouteV1().Routes(a.Namespace).Create(a.Ctx(), route, metav1.CreateOptions{})
	require.NoError(a.T, err)
	return a.Lab.Router.At("http://" + route.Spec.Host + "/")
}

// GetRoute returns a Route, or an empty one if it does not exist.
func (a *App) GetRoute(name string) *routev1.Route {
	route, err := a.Lab.Routes.RouteV1().Routes(a.Namespace).Get(a.Ctx(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &routev1.Route{}
	}
	require.NoError(a.T, err)
	return route
}

// Routes returns the namespace's Routes.
func (a *App) Routes() []routev1.Route {
	a.T.Helper()
	list, err := a.Lab.Routes.RouteV1().Routes(a.Namespace).List(a.Ctx(), metav1.ListOptions{})
	require.NoError(a.T, err)
	return list.Items
}

// EditRoute changes a Route.
func (a *App) EditRoute(name string, edit func(*routev1.Route)) {
	a.T.Helper()
	require.NoError(a.T, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		route := a.GetRoute(name)
		edit(route)
		_, err := a.Lab.Routes.RouteV1().Routes(a.Namespace).Update(a.Ctx(), route, metav1.UpdateOptions{})
		return err
	}))
}

// DeleteRoute deletes a Route.
func (a *App) DeleteRoute(name string) {
	a.T.Helper()
	require.NoError(a.T, a.Lab.Routes.RouteV1().Routes(a.Namespace).Delete(a.Ctx(), name, metav1.DeleteOptions{}))
}

// Split returns a Route's backends in the form "stable/80 canary/20".
func Split(route *routev1.Route) string {
	var parts []string
	for _, backend := range append([]routev1.RouteTargetReference{route.Spec.To}, route.Spec.AlternateBackends...) {
		parts = append(parts, fmt.Sprintf("%s/%d", backend.Name, ptr.Deref(backend.Weight, 100)))
	}
	return strings.Join(parts, " ")
}

// AwaitSplit waits until a Route has these backends.
func (a *App) AwaitSplit(route, split string) {
	a.T.Helper()
	Becomes(a, split, func() string { return Split(a.GetRoute(route)) })
}

// UserPart is what a user writes of a Route.
type UserPart struct {
	Labels, Annotations map[string]string
	Spec                routev1.RouteSpec
}

// Declared returns the user's part of a Route, to compare later with AwaitRestored.
func (a *App) Declared(name string) UserPart {
	route := a.GetRoute(name)
	return UserPart{route.Labels, route.Annotations, route.Spec}
}

// IsRestored reports whether a Route is as it was, with no trace of the controller.
func (a *App) IsRestored(name string, declared UserPart) bool {
	return reflect.DeepEqual(declared, a.Declared(name))
}

// AwaitRestored waits until a Route is as it was, with no trace of the controller.
func (a *App) AwaitRestored(name string, declared UserPart) {
	a.T.Helper()
	Becomes(a, declared, func() UserPart { return a.Declared(name) })
}

// Many makes numbered objects, and returns their names as the entries of a YAML list.
func Many(stem string, count int, create func(name string)) string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%d", stem, i)
		create(names[i])
	}
	return strings.Join(names, ", ")
}
