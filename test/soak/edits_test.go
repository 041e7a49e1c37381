package soak

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	routev1 "github.com/openshift/api/route/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

// spare is a Service that users add to a rule, with no weight.
const spare = "spare"

// editRoutes has users edit one entry point of each kind while it is split. What they ask for is what must be handed back.
func (s *soak) editRoutes(round int) {
	name, note := fmt.Sprint("entry-", s.random.IntN(s.listed)), fmt.Sprint("round ", round)
	s.EditIngress(name, func(ing *networkingv1.Ingress) {
		ing.Spec.Rules[0].HTTP.Paths = []networkingv1.HTTPIngressPath{scene.Path("/", "stable"), scene.Path(fmt.Sprint("/r", round), "stable")}
	})

	// The Route gets an annotation, and either a sync from Git or a hand on its weights.
	backends := []func(*routev1.Route){
		scene.Backends(scene.Backend("stable", 100)), scene.Backends(scene.Backend("stable", 50), scene.Backend("canary", 50)),
	}[s.random.IntN(2)]
	s.EditRoute(name, func(route *routev1.Route) {
		backends(route)
		route.Annotations = withNote(route.Annotations, note)
	})
	declared := s.declared[name]
	declared.Annotations = withNote(declared.Annotations, note)
	s.declared[name] = declared

	s.editHTTPRoute(round)
}

func withNote(annotations map[string]string, note string) map[string]string {
	out := map[string]string{}
	maps.Copy(out, annotations)
	out["example.com/note"] = note
	return out
}

// editHTTPRoute gives a split rule other matches and adds or removes a backend, in one edit that leaves our weights in place.
func (s *soak) editHTTPRoute(round int) {
	routes := slices.SortedFunc(maps.Keys(s.onGateway), func(a, b *scene.GatewayRoute) int { return strings.Compare(a.URL, b.URL) })
	route := routes[s.random.IntN(len(routes))]
	matches := fmt.Sprintf(`[{"path": {"type": "PathPrefix", "value": "/"}}, {"path": {"type": "PathPrefix", "value": "/r%d"}}]`, round)
	backend, backends := `{"op": "add", "path": "/spec/rules/0/backendRefs/-", "value": {"name": "spare", "port": 80, "weight": 0}}`, "{name: stable, port: 80, weight: 100}, {name: spare, port: 80, weight: 0}"
	if strings.Contains(route.Split(), spare) {
		backend, backends = `{"op": "remove", "path": "/spec/rules/0/backendRefs/1"}`, "{name: stable, port: 80, weight: 100}"
	}
	route.Edit(fmt.Sprintf(`[{"op": "replace", "path": "/spec/rules/0/matches", "value": %s}, %s]`, matches, backend))

	// A route that no Rollout selects shows how the API server stores that declaration.
	model := s.NewGatewayRoute("HTTPRoute", "model").Declare(fmt.Sprintf("{matches: %s, backendRefs: [%s]}", matches, backends))
	s.onGateway[route] = strings.NewReplacer(s.Host("model"), strings.Trim(route.URL[len("http:"):], "/"), "map[] map[] ", "map[app:web] map[] ").Replace(model.State())
	model.Delete()
}
