package scene

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"github.com/argoproj/argo-rollouts/utils/conditions"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
)

// Patience is how long a condition may take on a busy machine. It is far below the controller's resync period.
var Patience = 90 * time.Second

// Await waits until check returns nil.
func (a *App) Await(check func() error) {
	a.T.Helper()
	require.NoError(a.T, lab.Await(a.Ctx(), Patience, check))
}

// Becomes waits until get returns want.
func Becomes[T any](a *App, want T, get func() T) {
	a.T.Helper()
	a.Await(func() error {
		if got := get(); !assert.ObjectsAreEqual(want, got) {
			return fmt.Errorf("got %+v, want %+v", got, want)
		}
		return nil
	})
}

// State is where a Rollout stands, once the controller has seen its spec.
type State struct {
	Phase v1alpha1.RolloutPhase
	Step  int32
}

// State returns where the Rollout stands.
func (a *App) State() State {
	ro := a.Rollout()
	if !observed(ro) {
		return State{}
	}
	return State{ro.Status.Phase, ptr.Deref(ro.Status.CurrentStepIndex, 0)}
}

// AwaitHealthy waits until the Rollout is healthy.
func (a *App) AwaitHealthy() {
	a.T.Helper()
	Becomes(a, v1alpha1.RolloutPhaseHealthy, func() v1alpha1.RolloutPhase { return a.State().Phase })
}

// AwaitPause waits until the Rollout is paused at a step.
func (a *App) AwaitPause(step int32) {
	a.T.Helper()
	Becomes(a, State{v1alpha1.RolloutPhasePaused, step}, a.State)
}

// HeldAt checks that a setWeight step, with its pods ready, does not pass.
func (a *App) HeldAt(step int32) {
	a.T.Helper()
	a.Await(func() error {
		status := a.Rollout().Status
		if weights := status.Canary.Weights; weights == nil || ptr.Deref(weights.Verified, true) || status.UpdatedReplicas == 0 ||
			status.StableRS == status.CurrentPodHash || ptr.Deref(status.CurrentStepIndex, 0) < step {
			return fmt.Errorf("not yet at an unverified step %d", step)
		}
		return nil
	})
	a.Passes()
	require.Equal(a.T, State{v1alpha1.RolloutPhaseProgressing, step}, a.State())
}

// Weight returns the canary's weight in the status, or -1.
func (a *App) Weight() int32 {
	if weights := a.Rollout().Status.Canary.Weights; weights != nil {
		return weights.Canary.Weight
	}
	return -1
}

func containsAll(text string, parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

// AwaitInvalid waits for an InvalidSpec condition whose message has all the parts.
func (a *App) AwaitInvalid(parts ...string) {
	a.T.Helper()
	a.Await(func() error {
		ro := a.Rollout()
		for _, condition := range ro.Status.Conditions {
			if condition.Type == v1alpha1.InvalidSpec && observed(ro) && containsAll(condition.Message, parts) {
				return nil
			}
		}
		return fmt.Errorf("no InvalidSpec with %q: %s", parts, ro.Status.Message)
	})
}

// Routed returns the TrafficRouted condition, or an empty one.
func (a *App) Routed() v1alpha1.RolloutCondition {
	return ptr.Deref(conditions.GetRolloutCondition(a.Rollout().Status, "TrafficRouted"), v1alpha1.RolloutCondition{})
}

// AwaitRouted waits until the TrafficRouted condition has a status, and its reason and message have all the parts.
func (a *App) AwaitRouted(status corev1.ConditionStatus, parts ...string) {
	a.T.Helper()
	a.Await(func() error {
		if got := a.Routed(); got.Status != status || !containsAll(got.Reason+": "+got.Message, parts) {
			return fmt.Errorf("TrafficRouted is %+v, want %s with %q", got, status, parts)
		}
		return nil
	})
}

// AwaitMessage waits until status.message has all the parts.
func (a *App) AwaitMessage(parts ...string) {
	a.T.Helper()
	a.Await(func() error {
		if got := a.Rollout().Status.Message; !containsAll(got, parts) {
			return fmt.Errorf("the message is %q, want %q", got, parts)
		}
		return nil
	})
}

// Events counts our events of a reason about the Rollout, whose messages have all the parts. See EngineEvents for the engine's.
func (a *App) Events(reason string, parts ...string) int {
	return a.countEvents("reason="+reason, parts)
}

func (a *App) countEvents(selector string, parts []string) (count int) {
	events, err := a.Lab.Kube.CoreV1().Events(a.Namespace).List(a.Ctx(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + a.Name + "," + selector})
	require.NoError(a.T, err)
	for _, event := range events.Items {
		if containsAll(event.Message, parts) {
			count += int(event.Count)
		}
	}
	return count
}

// AwaitWarning waits for a Warning of a reason whose message has all the parts.
func (a *App) AwaitWarning(reason string, parts ...string) {
	a.T.Helper()
	a.Await(func() error {
		if a.countEvents("type="+corev1.EventTypeWarning+",reason="+reason, parts) == 0 {
			return fmt.Errorf("no Warning %s with %q", reason, parts)
		}
		return nil
	})
}

// Pods counts a version's pods that are not being deleted.
func (a *App) Pods(version string) (all, ready int) {
	pods, err := a.Lab.Kube.CoreV1().Pods(a.Namespace).List(a.Ctx(), metav1.ListOptions{LabelSelector: "app=" + a.Name})
	require.NoError(a.T, err)
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp == nil && pod.Spec.Containers[0].Image == "web:"+version {
			all++
			if podutil.IsPodReady(&pod) {
				ready++
			}
		}
	}
	return all, ready
}

// WatchReady follows the Rollout's pods, of all versions. The returned function ends that, and gives the fewest that were ready at any moment.
func (a *App) WatchReady() (least func() int) {
	a.T.Helper()
	api, options := a.Lab.Kube.CoreV1().Pods(a.Namespace), metav1.ListOptions{LabelSelector: "app=" + a.Name}
	pods, err := api.List(a.Ctx(), options)
	require.NoError(a.T, err)
	options.ResourceVersion = pods.ResourceVersion
	changes, err := api.Watch(a.Ctx(), options)
	require.NoError(a.T, err)
	ready := sets.New[string]()
	note := func(pod *corev1.Pod, gone bool) {
		if ready.Delete(pod.Name); !gone && pod.DeletionTimestamp == nil && podutil.IsPodReady(pod) {
			ready.Insert(pod.Name)
		}
	}
	for _, pod := range pods.Items {
		note(&pod, false)
	}
	fewest, done := ready.Len(), make(chan struct{})
	go func() {
		defer close(done)
		for change := range changes.ResultChan() {
			if pod, ok := change.Object.(*corev1.Pod); ok {
				note(pod, change.Type == watch.Deleted)
				fewest = min(fewest, ready.Len())
			}
		}
	}()
	return func() int {
		changes.Stop()
		<-done
		return fewest
	}
}

// AwaitPods waits until a version has so many pods.
func (a *App) AwaitPods(version string, count int) {
	a.T.Helper()
	Becomes(a, count, func() int { all, _ := a.Pods(version); return all })
}

// LimitReady lets only so many of a version's pods be ready, and waits until the Rollout's status has so many available.
func (a *App) LimitReady(version string, count int, availableInAll int32) {
	a.T.Helper()
	a.Lab.Kubelet.LimitReady(a.Namespace, version, count)
	Becomes(a, availableInAll, func() int32 { return a.Rollout().Status.AvailableReplicas })
}

// Serves waits until each entrance gives a version its share of real requests, within 3 points, or exactly at 0 and 100.
func (a *App) Serves(version string, percent float64, entrances ...lab.Entrance) {
	a.T.Helper()
	for _, entrance := range entrances {
		a.Await(func() error { return a.sample(version, percent, 3, entrance) })
	}
}

func (a *App) sample(version string, percent, tolerance float64, entrance lab.Entrance) error {
	requests := 100
	if percent == 0 || percent == 100 {
		requests, tolerance = 30, 0
	}
	if _, err := entrance.Get(a.Ctx()); err != nil {
		return err
	}
	if tally := entrance.Measure(a.Ctx(), requests); len(tally.Failures) > 0 || math.Abs(tally.Percent(version)-percent) > tolerance {
		return fmt.Errorf("%s %v through %s gives %v with %d failures, want %s at %v%%", entrance.URL, entrance.Header, entrance.Proxy.HTTP, tally.Versions, len(tally.Failures), version, percent)
	}
	return nil
}

// UnderLoad sends requests from the moment that every entrance answers. The returned function checks that none failed.
func (a *App) UnderLoad(entrances ...lab.Entrance) (finish func() lab.Tally) {
	a.T.Helper()
	for _, entrance := range entrances {
		a.Await(func() error { _, err := entrance.Get(a.Ctx()); return err })
	}
	stop := lab.Load(a.Ctx(), entrances...)
	return func() lab.Tally {
		a.T.Helper()
		tally := stop()
		require.NotZero(a.T, tally.Total)
		require.Empty(a.T, tally.Failures, "of %d requests", tally.Total)
		return tally
	}
}
