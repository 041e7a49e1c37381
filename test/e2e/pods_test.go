package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

const dynamic = "dynamicStableScale: true, "

// argoproj/argo-rollouts#2050
func TestTheWeightFollowsTheCanarysReadyPods(t *testing.T) {
	onBoth(t, func(a *scene.App, stock bool) {
		a.Spec = "replicas: 4"
		a.Start(dynamic + scene.Canary(viaPublic, 75))
		a.LimitReady("v2", 3, 4)
		if stock {
			a.LimitReady("v2", 0, 1)
			a.Passes()
			assert.Equal(a.T, "75", writtenWeight(a))
			return
		}
		for _, row := range []struct{ ready, weight, stable int }{{2, 50, 2}, {0, 0, 4}, {3, 75, 1}} {
			shared.Kubelet.LimitReady(a.Namespace, "v2", row.ready)
			a.AwaitCanaryWeight("public", row.weight)
			a.AwaitPods("v1", row.stable)
		}
	})
}

// argoproj/argo-rollouts#3372
func TestAThirdVersionGetsOnlyWhatItsStepsGiveIt(t *testing.T) {
	onBoth(t, func(a *scene.App, stock bool) {
		public := shared.Ingress[lab.PublicClass].At("http://" + a.Host("public") + "/")
		a.Spec = "replicas: 5"
		a.Start(dynamic + scene.Canary(viaPublic, 20, 80))
		a.Promote(3)
		a.AwaitPods("v1", 1)
		second := selectorOf(a, "canary")
		a.LimitReady("v1", 1, 5)
		a.Release("v3")
		if stock {
			a.Serves("v3", 80, public)
			return
		}
		a.AwaitMessage("held", "1 of 5 ready")
		scene.Becomes(a, 1, func() int { _, ready := a.Pods("v3"); return ready })
		a.HeldAt(0)
		a.Serves("v2", 80, public)

		shared.Kubelet.LimitReady(a.Namespace, "v1", 3)
		a.Serves("v2", 40, public)
		assert.Equal(a.T, second, selectorOf(a, "canary"))
		shared.Kubelet.LimitReady(a.Namespace, "v1", lab.NoLimit)
		a.AwaitPause(1)
		a.Serves("v3", 20, public)
		a.AwaitPods("v2", 0)
	})
}

func TestAThirdVersionWaitsUntilTheSecondsWeightIsOff(t *testing.T) {
	a := newApp(t)
	a.Route("main")
	a.Start("trafficRouting: {" + viaMain + "}, steps: [{setCanaryScale: {replicas: 1}}, {pause: {}}, {setWeight: 80}, {pause: {}}]")
	a.Promote(3)
	second := selectorOf(a, "canary")
	webhook := a.Webhook(lab.On("main", lab.Verdict{Refusal: "frozen"}))
	a.Release("v3")
	scene.Becomes(a, 1, func() int { _, ready := a.Pods("v3"); return ready })
	a.AwaitMessage("held", `Route "main"`)
	a.HeldAt(0)
	assert.Equal(t, second, selectorOf(a, "canary"))
	webhook.Set(nil)
	a.AwaitPause(1)
	assert.Equal(t, "stable/100", scene.Split(a.GetRoute("main")))
}

func TestALowerWeightGetsItsStablePodsWhateverTheCanarysScale(t *testing.T) {
	a := newApp(t)
	a.Ingress("public")
	a.Spec = "replicas: 4"
	a.Start(dynamic + "trafficRouting: {" + viaPublic + "}, steps: [{setWeight: 75}, {pause: {}}, {setCanaryScale: {weight: 75}}, {setWeight: 25}, {pause: {}}]")
	a.AwaitPods("v1", 1)
	a.Promote(4)
	assert.Equal(t, "25", writtenWeight(a))
	a.AwaitPods("v1", 3)
}

// argoproj/argo-rollouts#4973
func TestAnAbortedVersionStaysAtZeroWhenReplicasRise(t *testing.T) {
	onBoth(t, func(a *scene.App, stock bool) {
		a.Spec = "replicas: 4"
		a.Start(dynamic + scene.Canary(viaPublic, 25))
		a.CLI("abort")
		a.AwaitPods("v1", 4)
		a.AwaitPods("v2", 0)
		a.LimitReady("v1", 4, 4)
		a.Patch(`{"spec": {"replicas": 8}}`)
		a.AwaitPods("v1", 8)
		if stock {
			a.AwaitPods("v2", 2)
			return
		}
		a.Passes()
		assert.Equal(a.T, 1, a.EngineEvents("ScalingReplicaSet", "Scaled up", "revision 2"))
		assert.Equal(a.T, "0", writtenWeight(a))
	})
}

func TestStableKeepsItsPodsWhileOursHoldsTheStepBesideAnotherRouter(t *testing.T) {
	a := newApp(t)
	albIngress(a)
	a.Route("main")
	a.Spec = "replicas: 4"
	a.Start(dynamic + scene.Canary(viaALB+", "+viaMain, 25, 75))
	a.AwaitPods("v1", 3)
	webhook := a.Webhook(lab.On("main", lab.Verdict{Refusal: "frozen"}))
	a.CLI("promote")
	a.AwaitMessage("held", `Route "main"`)
	a.HeldAt(2)
	all, _ := a.Pods("v1")
	assert.Equal(t, 3, all)
	webhook.Set(nil)
	a.AwaitPause(3)
	a.AwaitPods("v1", 1)
}

// argoproj/argo-rollouts#3501
func TestMatchTrafficWeightKeepsThePodsThatTheNextWeightNeeds(t *testing.T) {
	t.Parallel()
	for name, fixed := range map[string]string{"replicas": "replicas: 2", "weight": "weight: 50"} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(a *scene.App, stock bool) {
				a.Spec = "replicas: 4"
				a.Start("trafficRouting: {" + viaPublic + "}, steps: [{setCanaryScale: {" + fixed + "}}, {pause: {}}, {setCanaryScale: {matchTrafficWeight: true}}, {setWeight: 25}, {pause: {}}]")
				canaries := func() (names []string) {
					pods, err := shared.Kube.CoreV1().Pods(a.Namespace).List(a.Ctx(), metav1.ListOptions{LabelSelector: "rollouts-pod-template-hash=" + a.Rollout().Status.CurrentPodHash})
					require.NoError(a.T, err)
					for _, pod := range pods.Items {
						if pod.DeletionTimestamp == nil {
							names = append(names, pod.Name)
						}
					}
					return names
				}
				tested := canaries()
				a.Promote(4)
				require.Len(a.T, canaries(), 1)
				if stock {
					assert.NotSubset(a.T, tested, canaries())
				} else {
					assert.Subset(a.T, tested, canaries())
				}
			})
		})
	}
}

func TestStableKeepsAPodAtFullWeight(t *testing.T) {
	onBoth(t, func(a *scene.App, stock bool) {
		a.Start(dynamic + scene.Canary(viaPublic, 100))
		if stock {
			a.AwaitPods("v1", 0)
			return
		}
		a.AwaitPods("v1", 1)
		a.Passes()
		assert.Zero(a.T, a.EngineEvents("ScalingReplicaSet", "to 0"))
	})
}
