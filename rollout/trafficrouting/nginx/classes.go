package nginx

import (
	"context"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	networkingclient "k8s.io/client-go/kubernetes/typed/networking/v1"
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

// ignoresCanaries reports whether an IngressClass's controller is known not to read the canary annotations.
func ignoresCanaries(controller string) bool {
	for _, known := range []string{
		"nginx.org/ingress-controller",
		"openshift.io/ingress-to-route",
		"ingress.k8s.aws/alb",
		"istio.io/ingress-controller",
		"projectcontour.io/",
		"haproxy.org/ingress-controller",
		"ingress-controllers.konghq.com/kong",
		"azure/application-gateway",
	} {
		if strings.HasPrefix(controller, known) {
			return true
		}
	}
	return false
}

// classRetry is how long a failed lookup is believed.
const classRetry = 3 * time.Second

// noSuchClass stands for the controller of an IngressClass that does not exist.
const noSuchClass = "-"

// lookup is why ClassLookup had no answer. It fills in the one that a context has under lookupKey.
type lookup struct{ failed, absent bool }

type lookupKey struct{}

// ClassLookup returns a Config.ClassController that asks the API server and
// remembers the answer. It uses no informer because IngressClasses are
// cluster-scoped: neither the stock role nor a namespaced install may list them.
func ClassLookup(api networkingclient.IngressClassesGetter) func(context.Context, string) string {
	const remember, patience = 10 * time.Minute, time.Second
	type answer struct {
		controller string
		lookup
	}
	known := utilcache.NewExpiring()
	ask := func(ctx context.Context, class string) (answer, time.Duration) {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		switch found, err := api.IngressClasses().Get(ctx, class, metav1.GetOptions{}); {
		case err == nil:
			return answer{controller: found.Spec.Controller}, remember
		case apierrors.IsForbidden(err):
			return answer{}, remember
		default:
			return answer{lookup: lookup{failed: !apierrors.IsNotFound(err), absent: apierrors.IsNotFound(err)}}, classRetry
		}
	}
	return func(ctx context.Context, class string) string {
		cached, _ := known.Get(class)
		got, ok := cached.(answer)
		if !ok {
			var valid time.Duration
			got, valid = ask(ctx, class)
			known.Set(class, got, valid)
		}
		if why, ok := ctx.Value(lookupKey{}).(*lookup); ok {
			*why = got.lookup
		}
		return got.controller
	}
}
