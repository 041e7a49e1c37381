package nginx

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollouts-edge/rollouts-edge/pkg/apis/routing"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

// Reasons of the Warnings about requests that never come to the weight.
const (
	reasonClass    = "IngressClassIgnoresCanary"
	reasonBypassed = "CanaryBypassed"
	reasonAffinity = "AffinityDefeatsWeights"
)

// findBypasses notes what keeps an Ingress's requests from its canary. It holds the step where that is sure.
func (p planner) findBypasses(plan *core.Plan[*ingress], stable *ingress) {
	keys := prefix(p.spec.Prefix())
	note := func(effect core.Effect, format string, values ...any) {
		plan.Note(effect, reasonBypassed, stable.Name, fmt.Sprintf("Ingress %q ", stable.Name)+fmt.Sprintf(format, values...))
	}
	if isTrue(stable.Annotations[keys.key("ssl-passthrough")]) {
		note(core.Hold, "has the annotation %s, with which NGINX hands each TLS connection to the stable Service and the canary gets none; remove it, or take the Ingress off the list",
			keys.key("ssl-passthrough"))
	}
	for _, name := range []string{"permanent-redirect", "temporal-redirect"} {
		if stable.Annotations[keys.key(name)] != "" {
			note(core.Advise, "has the annotation %s, so NGINX answers its requests itself; take it off the list", keys.key(name))
		}
	}
	for _, name := range []string{"configuration-snippet", "server-snippet"} {
		if strings.Contains(stable.Annotations[keys.key(name)], "proxy_pass") {
			note(core.Advise, "has a proxy_pass in the annotation %s, and the requests that it takes are not split; check that others remain", keys.key(name))
		}
	}
	if own, has := p.spec.Annotations()[classAnnotation]; has && stable.Spec.IngressClassName == nil && !mayShareController(own, classOf(stable)) {
		note(core.Hold, "has class %q, but the Rollout's annotation %s puts its canary in class %q, where it splits nothing; remove that annotation, as the canary inherits the class",
			classOf(stable), classAnnotation, own)
	}
	p.checkClass(plan, stable)
}

func (p planner) checkClass(plan *core.Plan[*ingress], stable *ingress) {
	class := classOf(stable)
	if class == "" || core.Aborted(p.rollout) { // an abort waits for no lookup
		return
	}
	found := p.class(class)
	controller := cmp.Or(found.controller, usualControllers[class])
	if found.failed {
		plan.RetryAfter = core.Sooner(plan.RetryAfter, classRetry)
	}
	switch {
	case ignoresCanaries(controller):
		effect := core.Hold
		if p.spec.Prefix() != routing.DefaultNginxPrefix {
			effect = core.Advise // it may read these
		}
		plan.Note(effect, reasonClass, stable.Name, fmt.Sprintf(
			"Ingress %q has class %q, whose controller %s ignores canary annotations; use a class that ingress-nginx or Traefik's NGINX provider serves",
			stable.Name, class, controller))
	case found.absent && stable.Spec.IngressClassName != nil:
		plan.Note(core.Advise, reasonClass, stable.Name, fmt.Sprintf(
			"Ingress %q has class %q, and there is no such IngressClass, so perhaps no controller serves it or its canary; check the name", stable.Name, class))
	}
}

// sticky reports whether NGINX keeps clients on a side by cookie. It does so for a Service and port, if any Ingress on them asks for it.
func (p planner) sticky() bool {
	key := prefix(p.spec.Prefix()).key("affinity")
	on := p.ingresses.Find(core.Key{Namespace: p.rollout.Namespace, Kind: core.KindBackend, Name: p.rollout.Spec.Strategy.Canary.StableService})
	return slices.ContainsFunc(on, func(ing *ingress) bool { return strings.TrimSpace(ing.Annotations[key]) == "cookie" })
}

func (p planner) noteAffinity(plan *core.Plan[*ingress]) {
	plan.Note(core.Advise, reasonAffinity, "", fmt.Sprintf(
		"an Ingress on Service %q has %s: cookie, so weights apply to new clients only, and a client's cookie beats a header route; remove the annotation if every request is to be split",
		p.rollout.Spec.Strategy.Canary.StableService, prefix(p.spec.Prefix()).key("affinity")))
}
