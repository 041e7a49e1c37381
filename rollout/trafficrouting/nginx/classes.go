package nginx

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	networkingclient "k8s.io/client-go/kubernetes/typed/networking/v1"

	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

const classAnnotation = "kubernetes.io/ingress.class"

// classOf returns an Ingress's class, or "" for the cluster's default.
func classOf(ing *ingress) string {
	if ing.Spec.IngressClassName != nil {
		return *ing.Spec.IngressClassName
	}
	return ing.Annotations[classAnnotation]
}

// mayShareController is false only when two Ingresses are known to be of different classes.
func mayShareController(a, b string) bool { return a == "" || b == "" || a == b }

// usualControllers has the ingress controllers that are known not to read the canary annotations, by the class that each installs.
// Those names stand in where the IngressClass cannot be read, as under a namespaced role, or where only an annotation names a class.
var usualControllers = map[string]string{
	"alb":                       "ingress.k8s.aws/alb",
	"apisix":                    "apisix.apache.org/",
	"azure-application-gateway": "azure/application-gateway",
	"cilium":                    "cilium.io/ingress-controller",
	"contour":                   "projectcontour.io/",
	"haproxy":                   "haproxy.org/ingress-controller",
	"istio":                     "istio.io/ingress-controller",
	"kong":                      "ingress-controllers.konghq.com/kong",
	"openshift-default":         "openshift.io/ingress-to-route",
	"traefik":                   "traefik.io/ingress-controller",
}

// ignoresCanaries reports whether an IngressClass's controller is known not to read the canary annotations.
func ignoresCanaries(controller string) bool {
	// The class of F5's controller is "nginx", like that of ingress-nginx.
	known := append(slices.Collect(maps.Values(usualControllers)), "nginx.org/ingress-controller")
	return slices.ContainsFunc(known, func(start string) bool { return strings.HasPrefix(controller, start) })
}

// classRetry is how long a failed lookup is believed.
const classRetry = 3 * time.Second

// ingressClass is what is known of an IngressClass. It is zero if the controller may not look.
type ingressClass struct {
	controller string
	// absent is whether it does not exist, and failed whether it could not be read just now.
	absent, failed bool
}

type classLookup func(ctx context.Context, name string) ingressClass

// classesAmong looks classes up in files, which need not have them all.
func classesAmong(objects []runtime.Object) classLookup {
	return func(_ context.Context, name string) ingressClass {
		for _, found := range core.OfType[*networkingv1.IngressClass](objects) {
			if found.Name == name {
				return ingressClass{controller: found.Spec.Controller}
			}
		}
		return ingressClass{}
	}
}

// classesFrom asks the API server and remembers the answer. It uses no informer because
// IngressClasses are cluster-scoped: neither the stock role nor a namespaced install may list them.
func classesFrom(api networkingclient.IngressClassesGetter) classLookup {
	const remember, patience = 10 * time.Minute, time.Second
	known := utilcache.NewExpiring()
	ask := func(ctx context.Context, name string) (ingressClass, time.Duration) {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		found, err := api.IngressClasses().Get(ctx, name, metav1.GetOptions{})
		switch {
		case err == nil:
			return ingressClass{controller: found.Spec.Controller}, remember
		case apierrors.IsForbidden(err):
			return ingressClass{}, remember
		}
		return ingressClass{absent: apierrors.IsNotFound(err), failed: !apierrors.IsNotFound(err)}, classRetry
	}
	return func(ctx context.Context, name string) ingressClass {
		cached, _ := known.Get(name)
		class, ok := cached.(ingressClass)
		if !ok {
			var valid time.Duration
			class, valid = ask(ctx, name)
			known.Set(name, class, valid)
		}
		return class
	}
}
