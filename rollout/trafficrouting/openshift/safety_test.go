package openshift

import (
	"errors"
	"testing"
	"time"

	routev1 "github.com/openshift/api/route/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/rollouts-edge/rollouts-edge/internal/watched"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
)

func TestAServiceThatTheRouterCannotUseGetsNoShare(t *testing.T) {
	const issued = "metadata: {annotations: {service.beta.openshift.io/serving-cert-secret-name: tls}}"
	reencrypt := routev1.TLSConfig{Termination: routev1.TLSTerminationReencrypt}
	trusting := routev1.TLSConfig{Termination: routev1.TLSTerminationReencrypt, DestinationCACertificate: "ca"}
	for name, row := range map[string]struct {
		tls          *routev1.TLSConfig
		stable, held string
	}{
		"a serving certificate":        {&reencrypt, issued, reasonReencrypt},
		"the same, with its CA":        {&trusting, issued, ""},
		"a certificate of the user's":  {&reencrypt, "", ""},
		"a protocol that only one has": {nil, "spec: {ports: [{port: 80, appProtocol: h2c}]}", core.ReasonServiceDiffers},
	} {
		main := routeOf("main", "stable")
		main.Spec.TLS = row.tls.DeepCopy()
		router := routerOver(t, nil, main)
		router.services = func(_, name string) *corev1.Service {
			service := &corev1.Service{}
			require.NoError(t, yaml.UnmarshalStrict([]byte(map[string]string{"stable": row.stable}[name]), service))
			return service
		}
		plan := router.planFor(rolloutOf(t, "routes: [main]", ""), 20)
		if row.held == "" {
			assert.Equal(t, "stable/80 canary/20", backendsOf(only(t, plan).After).String(), name)
			continue
		}
		assert.Empty(t, plan.Changes, name)
		require.Len(t, plan.Findings, 1, name)
		assert.Equal(t, core.Hold, plan.Findings[0].Effect, name)
		assert.Equal(t, row.held, plan.Findings[0].Reason, name)
	}
}

func TestAnAbortUnsplitsARouteWithNoRecordWhateverTheBlock(t *testing.T) {
	for _, block := range []string{"routes: [main]", "routes: [shop/main, Not A Name]", "routes: [main], disableStickySessions: 1"} {
		var plan core.Plan[*route]
		routerOver(t, nil, routeOf("main", "stable/80 canary/20"), routeOf("unlisted", "stable/80 canary/20")).of(rolloutOf(t, block, "")).withdraw(&plan)
		assert.Equal(t, "stable/100", backendsOf(only(t, plan).After).String(), block)
	}
}

func TestARouteThatIsPointedElsewhereAtFullWeightStillServes(t *testing.T) {
	ro := rolloutOf(t, "routes: [main]", "")
	edited := only(t, routerOver(t, nil, routeOf("main", "stable/90 legacy/10")).planFor(ro, 100)).After
	edited.Spec.To.Name = "billing"
	assert.Equal(t, "billing/90 legacy/10", backendsOf(only(t, routerOver(t, nil, edited).planFor(ro, 100)).After).String())
}

func TestOnlyWhatWillNotMendMakesTheSpecInvalid(t *testing.T) {
	for why, invalid := range map[error]bool{watched.ErrLoading: false, errors.New("timeout"): false, errNoAPI: true, errNoRight: true} {
		plan := over{}.of(rolloutOf(t, "routes: [main]", "")).planUnless(why, core.Target{})
		assert.Equal(t, invalid, plan.Findings[0].Field != nil, why.Error())
		assert.Equal(t, 1, plan.OutOfStep())
	}
}

func TestAGeneratedRouteStaysDetachedBetweenTwoImages(t *testing.T) {
	shop, ro, twin := shopWith(t, "/", "stable"), rolloutOf(t, "ingresses: [shop]", ""), generated("b", time.Hour, hostAlreadyClaimed)
	ro.Status.StableRS, ro.Status.CurrentPodHash = "old", "third"
	split := only(t, planShop(t, shop, 20, generated("a", 2*time.Hour, "admitted"))).After
	idle := only(t, routerOver(t, shop, split, twin).planFor(ro, 0)).After
	assert.Equal(t, "stable/100", backendsOf(idle).String())
	assert.Empty(t, routerOver(t, shop, idle, twin).planFor(ro, 0).Changes)
}

func TestARejectionForARouteThatIsGoneIsNoAlarm(t *testing.T) {
	for message, want := range map[string]core.Effect{
		"route a already exposes example.com and is older":                   core.Wait,
		"route rival already exposes example.com and is older":               core.Hold,
		"a route in another namespace holds example.com and is older than b": core.Hold,
	} {
		twin := generated("b", time.Hour, hostAlreadyClaimed)
		twin.Status.Ingress[0].Conditions[0].Message = message
		plan := planShop(t, shopWith(t, "/", "stable"), 20, twin, routeOf("rival", "other"))
		assert.Equal(t, want, plan.Findings[0].Effect, message)
	}
}
