package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

// withWebAnalysis releases v2 through an analysis that wants the text "OK". args says where the argument "url" comes from.
func withWebAnalysis(a *scene.App, args string) {
	a.T.Helper()
	a.Ingress("public")
	labels := ""
	if a.Instance != "" {
		labels = v1alpha1.LabelKeyControllerInstanceID + ": " + a.Instance
	}
	a.Apply(`{apiVersion: argoproj.io/v1alpha1, kind: AnalysisTemplate, metadata: {name: web, labels: {` + labels + `}}, spec: {args: [{name: url, ` + args + `}],
  metrics: [{name: web, successCondition: 'result == "OK"', provider: {web: {url: "{{args.url}}"}}}]}}`)
	a.Deploy("trafficRouting: {" + viaPublic + "}, steps: [{analysis: {templates: [{templateName: web}]}}, {pause: {}}]")
	a.Release("v2")
}

func answering(t *testing.T, text string) (url string) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, text) }))
	t.Cleanup(server.Close)
	return server.URL
}

// argoproj/argo-rollouts#4535
func TestAWebAnalysisJudgesAnAnswerThatIsNotJSON(t *testing.T) {
	a := newApp(t)
	withWebAnalysis(a, "value: "+answering(t, "BROKEN"))
	a.AwaitMessage("RolloutAborted", `Metric "web" assessed Failed`)
}

func TestAnAnalysisReadsASharedSecret(t *testing.T) {
	a := newApp(t)
	a.StartController(withFlags("--analysis-shared-secret-namespace="+a.Namespace, "--analysis-shared-secret-mode=AllSecrets"))
	a.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: shared}, stringData: {url: "` + answering(t, "OK") + `"}}`)
	withWebAnalysis(a, "valueFrom: {secretKeyRef: {name: shared, key: url, sharedSecret: true}}")
	a.AwaitPause(1)
}

func TestAnAnalysisMeasuresTheCanaryInEveryPingPongRelease(t *testing.T) {
	a := newApp(t)
	a.Services = "pingPong: {pingService: stable, pongService: canary}"
	a.Route("main")
	a.Apply(`{apiVersion: argoproj.io/v1alpha1, kind: AnalysisTemplate, metadata: {name: web}, spec: {args: [{name: canary-service}],
  metrics: [{name: web, successCondition: 'result == "OK"', provider: {web: {url: "` + answering(t, "OK") + `"}}}]}}`)
	a.Deploy("trafficRouting: {" + viaMain + "}, steps: [{setWeight: 20}, {analysis: {templates: [{templateName: web}], args: [{name: canary-service, value: canary}]}}, {pause: {}}]")
	for _, version := range []string{"v2", "v3"} {
		a.Release(version)
		a.AwaitPause(2)
		hash := a.Rollout().Status.CurrentPodHash
		runs, err := shared.Argo.ArgoprojV1alpha1().AnalysisRuns(a.Namespace).List(a.Ctx(), metav1.ListOptions{LabelSelector: v1alpha1.DefaultRolloutUniqueLabelKey + "=" + hash})
		require.NoError(t, err)
		require.Len(t, runs.Items, 1)
		require.Equal(t, hash, selectorOf(a, *runs.Items[0].Spec.Args[0].Value), version)
		a.Finish()
	}
}
