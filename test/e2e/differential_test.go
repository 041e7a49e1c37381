package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"github.com/argoproj/argo-rollouts/utils/annotations"
	replicasetutil "github.com/argoproj/argo-rollouts/utils/replicaset"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

const editKinds = 11

var (
	differentialSeed  = flag.Uint64("seed", 1, "picks the edits of the differential test")
	differentialEdits = flag.Int("edits", editKinds, "edits for each Rollout of the differential test; each round of them has each kind once")
)

// intended is every way in which a settled Rollout on our routers may differ from stock's, in the words of docs/guarantees.md.
var intended = []struct {
	says  string
	erase func(*settled)
}{
	{"`status.canary.weights.verified` is set", func(s *settled) {
		if weights := s.Status.Canary.Weights; weights != nil {
			weights.Verified = nil
		}
	}},
	{"There is a `TrafficRouted` condition", func(s *settled) { delete(s.Conditions, "TrafficRouted") }},
	{"`/scale` reports no more than `replicas`", func(s *settled) { s.Status.HPAReplicas = min(s.Status.HPAReplicas, s.replicas) }},
	{"During an abort the canary Service stays on stable", func(s *settled) {
		if s.Status.Abort {
			delete(s.Selectors, "canary")
		}
	}},
	{"A paused Rollout whose `replicas` have changed is still steered", func(s *settled) {
		if s.resizedInPause {
			*s = settled{Spec: s.Spec, ReplicaSets: s.ReplicaSets}
		}
	}},
}

func TestTheDocsGiveEachIntendedDifference(t *testing.T) {
	page, err := os.ReadFile("../../docs/guarantees.md")
	require.NoError(t, err)
	for _, difference := range intended {
		assert.Contains(t, string(page), "\n- "+difference.says)
	}
}

// settled is what a controller has made of a Rollout, without times and without the namespace.
type settled struct {
	Spec        string
	Status      v1alpha1.RolloutStatus
	Conditions  map[v1alpha1.RolloutConditionType]bool
	ReplicaSets map[string]string
	Selectors   map[string]map[string]string
	Weight      string

	replicas             int32
	busy, resizedInPause bool
}

// side is a Rollout under one of the two controllers.
type side struct {
	*scene.App
	submit func()
}

func (s side) look() settled {
	var stored struct{ Spec map[string]json.RawMessage }
	raw, err := s.Stored(s.Ctx())
	require.NoError(s.T, err)
	require.NoError(s.T, json.Unmarshal(raw, &stored))
	delete(stored.Spec, "revisionHistoryLimit") // Passes counts in it
	delete(stored.Spec, "restartAt")
	spec, err := json.Marshal(stored.Spec)
	require.NoError(s.T, err)

	ro := s.Rollout()
	out := settled{
		Spec: string(spec), Status: ro.Status, Weight: writtenWeight(s.App), replicas: *ro.Spec.Replicas,
		Conditions: map[v1alpha1.RolloutConditionType]bool{}, ReplicaSets: map[string]string{}, Selectors: map[string]map[string]string{},
	}
	for _, condition := range ro.Status.Conditions {
		// What Progressing says depends on the order of events.
		if condition.Status == corev1.ConditionTrue && condition.Type != v1alpha1.RolloutProgressing {
			out.Conditions[condition.Type] = true
		}
	}
	out.busy = replicasetutil.NeedsRestart(ro)
	out.Status.Conditions, out.Status.AbortedAt, out.Status.ObservedGeneration = nil, nil, ""
	if duration := out.Status.Duration; duration != nil {
		out.Status.Duration = &v1alpha1.RolloutDurationStatus{CompletionStatus: duration.CompletionStatus}
	}
	if out.Status.RestartedAt != nil {
		out.Status.RestartedAt = &metav1.Time{}
	}
	for i := range out.Status.PauseConditions {
		out.Status.PauseConditions[i].StartTime = metav1.Time{}
	}

	sets, err := s.Lab.Kube.AppsV1().ReplicaSets(s.Namespace).List(s.Ctx(), metav1.ListOptions{LabelSelector: v1alpha1.DefaultRolloutUniqueLabelKey})
	require.NoError(s.T, err)
	for _, rs := range sets.Items {
		pods, hash := *rs.Spec.Replicas, rs.Labels[v1alpha1.DefaultRolloutUniqueLabelKey]
		out.ReplicaSets[rs.Name] = fmt.Sprintf("revision %s, %d pods", rs.Annotations[annotations.RevisionAnnotation], pods)
		_, doomed := rs.Annotations[v1alpha1.DefaultReplicaSetScaleDownDeadlineAnnotationKey]
		out.busy = out.busy || rs.Status.AvailableReplicas != pods || rs.Status.Replicas != pods || doomed && pods > 0 && !ro.Spec.Paused
		if desired, ok := annotations.GetDesiredReplicasAnnotation(&rs); ok && pods > 0 && (hash == ro.Status.StableRS || hash == ro.Status.CurrentPodHash) {
			out.resizedInPause = out.resizedInPause || ro.Spec.Paused && desired != *ro.Spec.Replicas
		}
	}
	for _, name := range []string{"stable", "canary"} {
		service, err := s.Lab.Kube.CoreV1().Services(s.Namespace).Get(s.Ctx(), name, metav1.GetOptions{})
		require.NoError(s.T, err)
		out.Selectors[name] = service.Spec.Selector
	}
	if ro.Spec.Strategy.Canary != nil && ro.Spec.Strategy.Canary.TrafficRouting != nil {
		for _, difference := range intended {
			difference.erase(&out)
		}
	}
	return out
}

// agree waits until both sides show the same, before and after a few more passes.
func agree(t *testing.T, stock, ours side, history []string) {
	t.Helper()
	var theirs, mine settled
	same := func() bool {
		theirs, mine = stock.look(), ours.look()
		return !theirs.busy && assert.ObjectsAreEqual(theirs, mine)
	}
	err := lab.Await(t.Context(), scene.Patience, func() error {
		if same() {
			before := theirs
			stock.Passes()
			ours.Passes()
			if same() && assert.ObjectsAreEqual(before, theirs) {
				return nil
			}
		}
		return os.ErrDeadlineExceeded
	})
	require.Equal(t, theirs, mine, "seed %d, after %q", *differentialSeed, history)
	require.NoError(t, err, "nothing settled with seed %d, after %q", *differentialSeed, history)
}

// growSlowly doubles the replicas, and lets no added pod be ready until the controller has acted on that.
func (s side) growSlowly() {
	versions := func(limit func(version string) int) {
		pods, err := s.Lab.Kube.CoreV1().Pods(s.Namespace).List(s.Ctx(), metav1.ListOptions{LabelSelector: "app=" + s.Name})
		require.NoError(s.T, err)
		for _, pod := range pods.Items {
			version := strings.TrimPrefix(pod.Spec.Containers[0].Image, "web:")
			s.Lab.Kubelet.LimitReady(s.Namespace, version, limit(version))
		}
	}
	versions(func(version string) int { _, ready := s.Pods(version); return ready })
	weight := writtenWeight(s.App)
	s.Patch(fmt.Sprintf(`{"spec": {"replicas": %d}}`, min(2**s.Rollout().Spec.Replicas, 8)))
	s.Passes()
	assert.Equal(s.T, weight, writtenWeight(s.App), "the weight moved while pods were starting")
	versions(func(string) int { return lab.NoLimit })
}

// promote only resumes a Rollout that the user has paused. The CLI would send two patches, and a pass between them undoes the first.
func (s side) promote() {
	if s.Rollout().Spec.Paused {
		s.Patch(`{"spec": {"paused": false}}`)
		return
	}
	s.CLI("promote")
}

// pauseAfterAStep pauses as soon as the engine has done what a promotion asks, which may be while we keep pods.
// Only then is the deadline short, since a busy machine can take longer than that to start a pod.
func (s side) pauseAfterAStep() {
	s.promote()
	s.Passes()
	scene.Becomes(s.App, true, func() bool { phase := s.State().Phase; return phase != "" && phase != v1alpha1.RolloutPhaseProgressing })
	s.Passes()
	s.Patch(`{"spec": {"paused": true, "progressDeadlineSeconds": 1}}`)
	awaitDeadline(s.App)
	s.Patch(`{"spec": {"progressDeadlineSeconds": null}}`)
}

// randomEdit returns an edit of the given kind, which does the same to either side.
func randomEdit(random *rand.Rand, kind int) (string, func(side)) {
	version, replicas, field := fmt.Sprint("v", 1+random.IntN(4)), 1+random.IntN(4), malformedFields[random.IntN(len(malformedFields))]
	command := func(words ...string) (string, func(side)) { return fmt.Sprint(words), func(s side) { s.CLI(words...) } }
	switch kind {
	case 0:
		return "image " + version, func(s side) { s.Version = version; s.submit() }
	case 1:
		return fmt.Sprint("replicas ", replicas), func(s side) { s.Patch(fmt.Sprintf(`{"spec": {"replicas": %d}}`, replicas)) }
	case 2:
		return command("pause")
	case 3:
		return command("abort")
	case 4:
		return command("retry", "rollout")
	case 5:
		return "promote", side.promote
	case 6:
		return command("promote", "--full")
	case 7:
		return "restart", func(s side) { awaitNextSecond(s.App); s.CLI("restart") }
	case 8:
		return "twice the replicas, with pods that start slowly", side.growSlowly
	case 9:
		return "a step, a pause at once, and a short deadline", side.pauseAfterAStep
	}
	version = fmt.Sprint("m", random.Uint32())
	return "malformed " + field, func(s side) {
		s.Container, s.Version = field, version
		s.submit()
		awaitSeen(s.App)
		s.Container = "resources: {requests: {memory: 512Mi}}"
		s.submit()
	}
}

func TestRandomEditsEndAsUnderTheStockController(t *testing.T) {
	t.Parallel()
	const steps = "steps: [{setWeight: 25}, {pause: {}}, {setWeight: 50}, {pause: {}}]"
	const delays = "scaleDownDelaySeconds: 1, abortScaleDownDelaySeconds: 1, "
	for stream, row := range []struct{ name, spec, canary, blueGreen string }{
		{name: "no router", canary: steps},
		{name: "blue-green", blueGreen: delays + blueGreen},
		{name: "workloadRef", spec: "workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}", canary: steps},
		{name: "NGINX", canary: delays + "trafficRouting: {nginx: {stableIngress: public}}, " + steps},
		{name: "dynamicStableScale", canary: dynamic + "trafficRouting: {nginx: {stableIngress: public}}, " + steps},
	} {
		t.Run(row.name, func(t *testing.T) {
			stock, ours := side{App: newApp(t)}, side{App: scene.New(t, shared)}
			stock.StartController(lab.ControllerOptions{Program: lab.StockController})
			for _, s := range []*side{&stock, &ours} {
				s.Ingress("public")
				s.Spec, s.BlueGreen = row.spec, row.blueGreen
				s.submit = func() { s.Submit(row.canary) }
				if row.spec != "" {
					s.Submit(row.canary)
					s.submit = func() { applyWorkload(s.App) }
				}
				s.submit()
				s.AwaitHealthy()
				s.Version = "v2"
				s.submit()
			}
			history := []string{"image v2"}
			agree(t, stock, ours, history)

			random := rand.New(rand.NewPCG(*differentialSeed, uint64(stream))) //nolint:gosec // a small number
			var kinds []int
			for len(kinds) < *differentialEdits {
				kinds = append(kinds, random.Perm(editKinds)...)
			}
			for kind := range slices.Values(kinds[:*differentialEdits]) {
				name, edit := randomEdit(random, kind)
				history = append(history, name)
				before, theirLeast, ourLeast := *ours.Rollout().Spec.Replicas, stock.WatchReady(), ours.WatchReady()
				edit(stock)
				edit(ours)
				agree(t, stock, ours, history)
				// Pods beyond the replicas come and go in no fixed order.
				replicas := min(before, *ours.Rollout().Spec.Replicas)
				require.GreaterOrEqual(t, ourLeast(), min(theirLeast(), int(replicas)-1), "the fewest ready pods with seed %d, after %q", *differentialSeed, history)

				// Stock heeds no further edit in this state, so the two would part for good.
				if ro := ours.Rollout(); ro.Spec.Paused && *ro.Spec.Replicas != before {
					history = append(history, "resume")
					stock.promote()
					ours.promote()
					agree(t, stock, ours, history)
				}
			}
		})
	}
}

// applyWorkload applies the Deployment of a workloadRef. The API server decodes a Deployment, so it never stores a malformed one.
func applyWorkload(a *scene.App) {
	a.T.Helper()
	err := a.Lab.Apply(a.Ctx(), a.Namespace, []byte("apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {replicas: 0, "+a.Workload()+"}"))
	require.Equal(a.T, slices.Contains(malformedFields, a.Container), err != nil, "%v", err)
}
