package e2e

import (
	"testing"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

// promoteWithLateSlices promotes while the stable Service keeps listing the old pods.
func promoteWithLateSlices(a *scene.App) (entrances []lab.Entrance, catchUp func()) {
	entrances = []lab.Entrance{a.Ingress("public"), a.Route("main")}
	a.Start("scaleDownDelaySeconds: 1, " + scene.Canary(viaBoth, 20))
	catchUp = keepListing(a, "stable")
	a.Finish()
	a.Passes()
	assert.Equal(a.T, "stable/0 canary/100", scene.Split(a.GetRoute("main")))
	assert.Equal(a.T, "100", a.GetIngress(publicCanary).Annotations[nginxKey+"canary-weight"])
	return entrances, catchUp
}

func awaitNoWeight(a *scene.App) {
	a.T.Helper()
	a.AwaitCanaryWeight("public", 0)
	a.AwaitSplit("main", "stable/100")
}

func TestAPromotionHoldsTheFullWeightUntilStableDropsTheOldPods(t *testing.T) {
	a := scene.New(t, shared) // not in parallel: on a crowded lab the hold could expire before the requests are through
	entrances, catchUp := promoteWithLateSlices(a)
	a.Serves("v2", 100, entrances...)
	_, ready := a.Pods("v1")
	assert.Equal(t, 2, ready, "the old pods stay while they are listed")
	catchUp()
	awaitNoWeight(a)
	a.AwaitPods("v1", 0)
	assert.Zero(t, a.Events("PromotionWaitExpired"))
}

func TestThePromotionWaitIsBounded(t *testing.T) {
	a := newApp(t)
	promoteWithLateSlices(a)
	a.AwaitWarning("PromotionWaitExpired", `"stable"`)
	awaitNoWeight(a)
}

func TestThePromotionWaitEndsAtOnce(t *testing.T) {
	for name, end := range map[string]func(*scene.App){
		"on a new release": func(a *scene.App) { shared.Kubelet.LimitReady(a.Namespace, "v3", 0); a.Release("v3") },
		"on an abort":      func(a *scene.App) { a.CLI("abort") },
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t)
			promoteWithLateSlices(a)
			end(a)
			awaitNoWeight(a)
			assert.Zero(t, a.Events("PromotionWaitExpired"))
		})
	}
}

func TestAPromotionWaitsAlsoWhenStableLacksAPodAndAnIngressIsMissing(t *testing.T) {
	a := scene.New(t, shared) // not in parallel, like the first
	a.Ingress("public")
	a.Ingress("gone", scene.Class("edge"))
	a.Route("main")
	a.Spec = "replicas: 4"
	a.Start("trafficRouting: {nginx: {stableIngresses: [public, gone]}, " + viaMain + "}, steps: [{setCanaryScale: {replicas: 4}}, {pause: {}}]")
	catchUp := keepListing(a, "stable")
	a.DeleteIngress("gone")
	a.AwaitWarning("RoutingObjectMissing", `"gone"`)

	// A quota keeps a deleted stable pod from being replaced.
	a.Apply("apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: full}\nspec: {hard: {pods: 1}}")
	scene.Becomes(a, true, func() bool {
		quota, err := shared.Kube.CoreV1().ResourceQuotas(a.Namespace).Get(a.Ctx(), "full", metav1.GetOptions{})
		return err == nil && len(quota.Status.Used) > 0
	})
	old := a.Rollout().Status.StableRS
	pods, err := shared.Kube.CoreV1().Pods(a.Namespace).List(a.Ctx(), metav1.ListOptions{LabelSelector: v1alpha1.DefaultRolloutUniqueLabelKey + "=" + old})
	require.NoError(t, err)
	require.NoError(t, shared.Kube.CoreV1().Pods(a.Namespace).Delete(a.Ctx(), pods.Items[0].Name, metav1.DeleteOptions{}))
	scene.Becomes(a, 7, func() int32 { return a.Rollout().Status.Replicas })

	a.CLI("promote")
	scene.Becomes(a, 2, func() int32 { return a.State().Step })
	a.Passes()
	assert.Equal(t, old, a.Rollout().Status.StableRS, "the promotion did not wait for the missing Ingress")
	a.CLI("promote", "--full")
	a.AwaitHealthy()
	a.Passes()
	assert.Equal(t, "100", writtenWeight(a), "the promotion did not wait for the EndpointSlices")
	catchUp()
	awaitNoWeight(a)
}
