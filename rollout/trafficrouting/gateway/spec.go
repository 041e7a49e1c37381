package gateway

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rollouts-edge/rollouts-edge/internal/block"
	"github.com/rollouts-edge/rollouts-edge/pkg/apis/routing"
)

const (
	// plugin is the key of the block under trafficRouting.plugins.
	plugin = "argoproj-labs/gatewayAPI"

	defaultLabelKey, defaultLabelValue = "rollouts.argoproj.io/gatewayapi-canary", "in-progress"

	knownKeys = "httpRoute, httpRoutes, httpRouteSelector, grpcRoute, grpcRoutes, grpcRouteSelector, " +
		"namespace, disableInProgressLabel, inProgressLabelKey and inProgressLabelValue, and in a list name and useHeaderRoutes"
)

// spec is the plugin's block.
type spec struct {
	Namespace string `json:"namespace"`

	HTTPRoute         string                `json:"httpRoute"`
	HTTPRoutes        []listed              `json:"httpRoutes"`
	HTTPRouteSelector *metav1.LabelSelector `json:"httpRouteSelector"`
	GRPCRoute         string                `json:"grpcRoute"`
	GRPCRoutes        []listed              `json:"grpcRoutes"`
	GRPCRouteSelector *metav1.LabelSelector `json:"grpcRouteSelector"`
	// These are here to be refused.
	TCPRoute         string                `json:"tcpRoute"`
	TCPRoutes        []listed              `json:"tcpRoutes"`
	TCPRouteSelector *metav1.LabelSelector `json:"tcpRouteSelector"`
	TLSRoute         string                `json:"tlsRoute"`
	TLSRoutes        []listed              `json:"tlsRoutes"`
	TLSRouteSelector *metav1.LabelSelector `json:"tlsRouteSelector"`

	DisableInProgressLabel bool   `json:"disableInProgressLabel"`
	InProgressLabelKey     string `json:"inProgressLabelKey"`
	InProgressLabelValue   string `json:"inProgressLabelValue"`
}

type listed struct {
	Name            string `json:"name"`
	UseHeaderRoutes bool   `json:"useHeaderRoutes"`
}

// selection is the three keys for one kind of route.
type selection struct {
	// key is the first of them, such as httpRoute.
	key      string
	one      string
	list     []listed
	selector *metav1.LabelSelector
}

func (s spec) http() selection {
	return selection{"httpRoute", s.HTTPRoute, s.HTTPRoutes, s.HTTPRouteSelector}
}

func (s spec) grpc() selection {
	return selection{"grpcRoute", s.GRPCRoute, s.GRPCRoutes, s.GRPCRouteSelector}
}

func blockPath() *field.Path { return routing.Path().Child("plugins").Key(plugin) }

// specOf returns as much of a Rollout's block as can be read, and whether there is one. checkSpec says if it is valid.
func specOf(ro *v1alpha1.Rollout) (s spec, found bool) {
	tr := routing.Of(ro)
	if tr == nil {
		return s, false
	}
	raw, found := tr.Plugins[plugin]
	_ = json.Unmarshal(raw, &s) // it passes over a value of the wrong type
	return s, found
}

func checkSpec(ro *v1alpha1.Rollout) field.ErrorList {
	raw := routing.Of(ro).Plugins[plugin]
	if raw == nil {
		raw = json.RawMessage("null")
	}
	s, errs := block.Decode[spec](raw, blockPath(), knownKeys)
	if len(errs) > 0 {
		return errs
	}
	if s.Namespace != "" && s.Namespace != ro.Namespace {
		errs = append(errs, field.Invalid(blockPath().Child("namespace"), s.Namespace, fmt.Sprintf(
			"routes in another namespace are not steered; move the route to %q and attach it to the Gateway from there, or list the plugin in the ConfigMap", ro.Namespace)))
	}
	for _, refused := range []selection{{"tcpRoute", s.TCPRoute, s.TCPRoutes, s.TCPRouteSelector}, {"tlsRoute", s.TLSRoute, s.TLSRoutes, s.TLSRouteSelector}} {
		if key := refused.firstKey(); key != "" {
			errs = append(errs, field.Forbidden(blockPath().Child(key), "TCPRoutes and TLSRoutes are not steered; remove the key, or list the plugin in the ConfigMap"))
		}
	}
	if len(errs) == 0 && s.http().firstKey()+s.grpc().firstKey() == "" {
		errs = append(errs, field.Required(blockPath().Child("httpRoute"), "name at least one HTTPRoute or GRPCRoute, or give a selector"))
	}
	return append(append(append(errs, s.http().check()...), s.grpc().check()...), s.checkLabel()...)
}

// firstKey returns a key that is set, or "".
func (s selection) firstKey() string {
	switch {
	case s.one != "":
		return s.key
	case len(s.list) > 0:
		return s.key + "s"
	case s.selector != nil:
		return s.key + "Selector"
	}
	return ""
}

func (s selection) selectorPath() *field.Path { return blockPath().Child(s.key + "Selector") }

func (s selection) check() field.ErrorList {
	if len(s.list) > routing.MaxObjects {
		return field.ErrorList{field.TooMany(blockPath().Child(s.key+"s"), len(s.list), routing.MaxObjects)}
	}
	errs := block.CheckSelector(s.selector, s.selectorPath())
	for _, each := range s.refs() {
		errs = append(errs, block.CheckName(each.Name, "route", each.Field)...)
	}
	return errs
}

// ref is a route that takes part.
type ref struct {
	routing.Ref
	headerRoutes bool
}

// refs returns each named route once. As with the plugin, the single one takes header routes, and one of the list only if it says so.
func (s selection) refs() (refs []ref) {
	places := map[string]int{}
	if s.one != "" {
		refs, places[s.one] = []ref{{routing.Ref{Name: s.one, Field: blockPath().Child(s.key)}, true}}, 0
	}
	list := blockPath().Child(s.key + "s")
	for i, each := range s.list {
		if at, seen := places[each.Name]; seen {
			refs[at].headerRoutes = refs[at].headerRoutes || each.UseHeaderRoutes
			continue
		}
		places[each.Name] = len(refs)
		refs = append(refs, ref{routing.Ref{Name: each.Name, Field: list.Index(i).Child("name")}, each.UseHeaderRoutes})
	}
	return refs
}

func (s spec) refs() []ref { return append(s.http().refs(), s.grpc().refs()...) }

// labels returns the in-progress label, unless it is turned off.
func (s spec) labels() map[string]string {
	if s.DisableInProgressLabel {
		return nil
	}
	return map[string]string{cmp.Or(s.InProgressLabelKey, defaultLabelKey): cmp.Or(s.InProgressLabelValue, defaultLabelValue)}
}

func (s spec) checkLabel() (errs field.ErrorList) {
	for key, value := range s.labels() {
		faults := validation.IsQualifiedName(key)
		if strings.HasPrefix(key, routing.Domain+"/") {
			faults = append(faults, "keys under "+routing.Domain+" are reserved")
		}
		if len(faults) > 0 {
			errs = append(errs, field.Invalid(blockPath().Child("inProgressLabelKey"), key, "give a label's key: "+faults[0]))
		}
		if faults := validation.IsValidLabelValue(value); len(faults) > 0 {
			errs = append(errs, field.Invalid(blockPath().Child("inProgressLabelValue"), value, "give a label's value: "+faults[0]))
		}
	}
	return errs
}
