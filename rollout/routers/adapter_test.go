package routers

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	rolloutfake "github.com/argoproj/argo-rollouts/pkg/client/clientset/versioned/fake"
	rolloutinformers "github.com/argoproj/argo-rollouts/pkg/client/informers/externalversions"
	"github.com/argoproj/argo-rollouts/utils/conditions"
	enginerecord "github.com/argoproj/argo-rollouts/utils/record"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	networkingclient "k8s.io/client-go/kubernetes/typed/networking/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/yaml"

	"github.com/rollouts-edge/rollouts-edge/internal/proxies"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/core"
	"github.com/rollouts-edge/rollouts-edge/rollout/trafficrouting/nginx"
)

// These tests put the adapter, the reconciliation and the executor under the race detector. Fake
// clients stand in for the API server, which the end-to-end tests use for real, and the clock is that of testing/synctest.

// admitting numbers the versions of the Ingresses that it writes, and may hold an update back.
type admitting struct {
	networkingclient.NetworkingV1Interface
	networkingclient.IngressInterface
	version atomic.Int64
	hang    atomic.Pointer[chan struct{}]
}

func (a *admitting) Ingresses(string) networkingclient.IngressInterface { return a }

func (a *admitting) next(ing *networkingv1.Ingress) *networkingv1.Ingress {
	ing = ing.DeepCopy()
	ing.ResourceVersion = strconv.FormatInt(a.version.Add(1), 10)
	return ing
}

func (a *admitting) Create(ctx context.Context, ing *networkingv1.Ingress, options metav1.CreateOptions) (*networkingv1.Ingress, error) {
	return a.IngressInterface.Create(ctx, a.next(ing), options)
}

func (a *admitting) Update(ctx context.Context, ing *networkingv1.Ingress, options metav1.UpdateOptions) (*networkingv1.Ingress, error) {
	if hang := a.hang.Load(); hang != nil {
		<-*hang
	}
	return a.IngressInterface.Update(ctx, a.next(ing), options)
}

type idleQueue struct{}

func (idleQueue) AddAfter(any, time.Duration) {}

type silentRecorder struct{ enginerecord.EventRecorder }

func (silentRecorder) Eventf(runtime.Object, enginerecord.EventOptions, string, ...any) {}

type stage struct {
	*Set
	t         *testing.T
	argo      *rolloutfake.Clientset
	ingresses *admitting
	events    *record.FakeRecorder
	rollout   *v1alpha1.Rollout
	sets      map[string]*appsv1.ReplicaSet
	plans     atomic.Int32
}

func decode[T any](t *testing.T, text string) *T {
	t.Helper()
	object := new(T)
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), object))
	return object
}

// newStage runs a Set over a Rollout at its first step, with the pods for both.
func newStage(t *testing.T) *stage {
	t.Helper()
	ro := decode[v1alpha1.Rollout](t, `{metadata: {name: web, namespace: shop, uid: web, resourceVersion: "1"}, status: {stableRS: old, currentPodHash: new, currentStepIndex: 0, observedGeneration: "0", message: progressing},
  spec: {replicas: 1, strategy: {canary: {stableService: stable, canaryService: canary, trafficRouting: {nginx: {stableIngress: public}}, steps: [{setWeight: 20}, {setWeight: 60}]}}}}`)
	ro.Status.CurrentStepHash = conditions.ComputeStepHash(ro)
	s := &stage{t: t, argo: rolloutfake.NewSimpleClientset(ro), events: record.NewFakeRecorder(100), rollout: ro, sets: map[string]*appsv1.ReplicaSet{}}
	kube := fake.NewSimpleClientset(decode[networkingv1.Ingress](t,
		`{metadata: {name: public, namespace: shop}, spec: {rules: [{http: {paths: [{backend: {service: {name: stable, port: {number: 80}}}}]}}]}}`))
	for service, hash := range map[string]string{"stable": "old", "canary": "new"} {
		pods := "{rollouts-pod-template-hash: " + hash + "}"
		s.sets[hash] = decode[appsv1.ReplicaSet](t, `{metadata: {name: `+hash+`, namespace: shop, labels: `+pods+`, ownerReferences: [{uid: web, controller: true}]},
  spec: {replicas: 1, selector: {matchLabels: `+pods+`}}, status: {availableReplicas: 1}}`)
		require.NoError(t, errors.Join(kube.Tracker().Add(s.sets[hash]),
			kube.Tracker().Add(decode[corev1.Service](t, `{metadata: {name: `+service+`, namespace: shop}, spec: {ports: [{port: 80}], selector: `+pods+`}}`))))
	}

	// Without a resync period an informer waits on a channel that synctest does not know.
	native, custom := informers.NewSharedInformerFactory(kube, time.Hour), rolloutinformers.NewSharedInformerFactory(s.argo, time.Hour)
	ingresses, services := native.Networking().V1().Ingresses().Informer(), native.Core().V1().Services()
	cache, err := core.NewIngressCache(ingresses.GetIndexer())
	require.NoError(t, err)
	s.ingresses = &admitting{IngressInterface: kube.NetworkingV1().Ingresses("shop")}
	s.Set, err = NewSet(Config{
		Routers:  core.List{counting{nginx.New(core.Environment{Ingresses: cache, Services: core.CachedServices(services.Lister())}, s.ingresses), &s.plans}},
		Rollouts: custom.Argoproj().V1alpha1().Rollouts().Informer(), Services: services.Informer(), ReplicaSets: native.Apps().V1().ReplicaSets(),
		Kube: kube, Argo: s.argo.ArgoprojV1alpha1(), Recorder: s.events, Queue: idleQueue{}, Proxies: proxies.New(proxies.Config{}),
	})
	require.NoError(t, err)
	_, err = ingresses.AddEventHandler(cache.Handler(s.Changed))
	require.NoError(t, err)
	native.Start(t.Context().Done())
	custom.Start(t.Context().Done())
	synctest.Wait()
	go s.Run(t.Context())
	t.Cleanup(func() { time.Sleep(time.Second) }) // a queue's metrics end at their next tick
	synctest.Wait()
	return s
}

func (s *stage) patch(patch string) {
	s.t.Helper()
	_, err := s.argo.ArgoprojV1alpha1().Rollouts("shop").Patch(s.t.Context(), "web", "application/merge-patch+json", []byte(patch), metav1.PatchOptions{})
	require.NoError(s.t, err)
	synctest.Wait()
}

// pass makes the engine's calls, and returns the weight in the status, whether that is verified, and how long the worker was kept.
func (s *stage) pass() (weight int32, verified bool, took time.Duration) {
	start, status := time.Now(), &v1alpha1.RolloutStatus{}
	steering, err := s.Begin(s.t.Context(), Pass{
		Rollout: s.Cached(nameOf(s.rollout)).DeepCopy(), NewRS: s.sets["new"].DeepCopy(), StableRS: s.sets["old"].DeepCopy(), Status: status, Recorder: silentRecorder{},
	})
	adapter := steering.Reconcilers[0]
	assert.NoError(s.t, errors.Join(err, adapter.UpdateHash("new", "old"), adapter.SetWeight(0))) //nolint:testifylint // workers call this, and require is for the test's own goroutine
	answer, _ := adapter.VerifyWeight(0)
	return status.Canary.Weights.Canary.Weight, *answer, time.Since(start)
}

func TestAHangingWriteKeepsNoWorkerAndVerifiesNoWeight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t)
		weight, verified, took := s.pass()
		assert.Equal(t, []any{int32(20), true, time.Duration(0)}, []any{weight, verified, took})

		hang := make(chan struct{})
		s.ingresses.hang.Store(&hang)
		s.patch(`{"status": {"currentStepIndex": 1}}`)
		var workers sync.WaitGroup
		var kept atomic.Int32
		for range 10 {
			workers.Go(func() {
				_, verified, took := s.pass()
				assert.False(t, verified)
				if assert.LessOrEqual(t, took, patience) && took > shortPatience {
					kept.Add(1)
				}
			})
		}
		workers.Wait()
		assert.EqualValues(t, maxWaiters, kept.Load())

		time.Sleep(time.Minute)
		weight, verified, took = s.pass()
		assert.Equal(t, []any{int32(60), false, time.Duration(0)}, []any{weight, verified, took})
		assert.Contains(t, s.Cached(nameOf(s.rollout)).Status.Message, `progressing; traffic held: Ingress "web-public-canary"`)

		close(hang)
		synctest.Wait()
		_, verified, _ = s.pass()
		assert.True(t, verified)
		assert.Equal(t, "progressing", s.Cached(nameOf(s.rollout)).Status.Message)
	})
}

// counting counts a router's plans.
type counting struct {
	core.Router
	plans *atomic.Int32
}

func (c counting) Apply(ctx context.Context, pass core.Pass, target core.Target) core.Outcome {
	c.plans.Add(1)
	return c.Router.Apply(ctx, pass, target)
}

func TestOnlyNewsThatChangesTheDecisionIsPlannedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t)
		time.Sleep(time.Minute)
		s.plans.Store(0)
		s.patch(`{"status": {"readyReplicas": 2}}`)
		assert.Zero(t, s.plans.Load())
		time.Sleep(echoDelay + time.Millisecond)
		assert.EqualValues(t, 1, s.plans.Swap(0), "but it is not lost")

		hang := make(chan struct{})
		defer close(hang)
		s.ingresses.hang.Store(&hang)
		s.patch(`{"status": {"currentStepIndex": 1}}`)
		assert.EqualValues(t, 1, s.plans.Swap(0))
		s.reconciles.Add(nameOf(s.rollout))
		synctest.Wait()
		assert.Zero(t, s.plans.Load(), "the writes for this traffic have just begun")
		s.patch(`{"status": {"abort": true}}`)
		assert.NotZero(t, s.plans.Load(), "an abort waits for nothing")
	})
}

// The race detector is what fails here, if the engine's cached selector is read.
func TestTheEngineMayWriteToACachedService(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t)
		s.reconciles.Add(nameOf(s.rollout))
		s.services("shop", "canary").Spec.Selector[v1alpha1.DefaultRolloutUniqueLabelKey] = "not stored yet"
		synctest.Wait()
		weight, _, _ := s.pass()
		assert.EqualValues(t, 20, weight)
	})
}

func TestAStalePatchOfTheEngineKeepsTheReport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t)
		require.NoError(t, s.ingresses.Delete(t.Context(), "public", metav1.DeleteOptions{}))
		synctest.Wait()
		_, err := s.PatchStatus(nameOf(s.rollout), []byte(`{"status":{"abort":null,"message":"new","conditions":[{"type":"TrafficRouted","status":"True"}]}}`), func(patch []byte) (*v1alpha1.Rollout, error) {
			for _, part := range []string{`"abort":null`, `"message":"new; traffic held: Ingress`, `"status":"False"`} {
				assert.Contains(t, string(patch), part)
			}
			return s.rollout, nil
		})
		require.NoError(t, err)
	})
}
