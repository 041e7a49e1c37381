package routing

import (
	"encoding/json"
	"testing"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func withPlugin(block string) *v1alpha1.Rollout {
	return rolloutWith(v1alpha1.RolloutTrafficRouting{Plugins: map[string]json.RawMessage{OpenShiftPlugin: json.RawMessage(block)}})
}

func TestThePluginsNamespaceFormsAreAccepted(t *testing.T) {
	spec, errs := OpenShiftOf(withPlugin(`{"namespace": "shop", "routes": ["shop/a", "a", "b"]}`))
	require.Empty(t, errs)
	const at = "@.plugins[argoproj-labs/openshift].routes"
	assert.Equal(t, []string{"a" + at + "[0]", "b" + at + "[2]"}, names(spec.RouteRefs()))
}

func TestABadOpenShiftBlockIsRefusedByField(t *testing.T) {
	for block, says := range map[string]string{
		`null`:                                 "].routes: Required",
		`"main"`:                               "]: Invalid value: \"string\": write a map",
		`{"routes": "main"}`:                   "].routes: Invalid value: \"string\": write a list",
		`{"routes": [1]}`:                      "write a string",
		`{"Routes": ["a"]}`:                    "].Routes: Forbidden: unknown key",
		`{"routes": ["a/b/c"]}`:                `].routes[0]: Invalid value: "a/b/c": namespace "a"`,
		`{"ingresses": ["a"], "rutes": ["b"]}`: "].rutes: Forbidden: unknown key",
		`{"routes": ["a"], "routeSelector": {"matchLabels": {"a": "b"}, "app": "web"}}`: "].routeSelector.app: Forbidden",
		`{"routeSelector": {}}`:             "empty selector",
		`{"routeSelector": {"app": "web"}}`: "].routeSelector.app: Forbidden",
		`{"ingresses": ["Shop"]}`:           "].ingresses[0]",
		`{"disableStickySessions": "yes"}`:  "write true or false",
		`{"routeSelector": {"matchExpressions": [{"key": "a", "operator": "Near"}]}}`: "matchExpressions[0].operator",
	} {
		ro := withPlugin(block)
		spec, errs := OpenShiftOf(ro)
		assert.True(t, HasOpenShift(ro), block)
		assert.Nil(t, spec, block)
		assert.ErrorContains(t, errs.ToAggregate(), says)
	}
}

func TestWhatThePluginIgnoresIsIgnored(t *testing.T) {
	spec, errs := OpenShiftOf(withPlugin(`{"routes": ["a"], "namespace": "prod", "owner": {"team": "shop"}}`))
	require.Empty(t, errs)
	assert.Equal(t, []string{`the unknown key "owner"`, `namespace "prod"`}, spec.Ignored())
}
