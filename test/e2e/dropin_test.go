package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

func flagsOf(t *testing.T, program string) map[string]string {
	t.Helper()
	help, err := shared.Run(t.Context(), program, "--help")
	require.NoError(t, err)
	return scene.Flags(help)
}

func TestFlagsAndDefaultsAreTheStockOnes(t *testing.T) {
	t.Parallel()
	want := flagsOf(t, lab.StockController)
	require.Equal(t, " float32 (default 40)", want["--qps"], "the help text was not understood")
	want["--routing-concurrency"], want["--proxy"], want["--proxy-settle"] = " int (default 32)", " stringArray", " duration (default 10s)"
	assert.Equal(t, want, flagsOf(t, lab.OurController))

	// The help leaves out the deprecated flags.
	out, err := shared.Run(t.Context(), lab.OurController, "--metricsport=1", "--alb-verify-weight", "--leader-elect", "true", "--version")
	require.NoError(t, err)
	assert.Regexp(t, `rollouts-edge \S+, Argo Rollouts v1\.11\.0`, out)
}

func metricNames(a *scene.App, controller *lab.Controller) (names []string) {
	page, err := controller.Metrics(a.Ctx())
	require.NoError(a.T, err)
	for line := range strings.Lines(page) {
		// The engine makes its error counters on the first error.
		if declaration, ok := strings.CutPrefix(line, "# TYPE "); ok && !strings.Contains(line, "_error") {
			names = append(names, declaration)
		}
	}
	return names
}

func TestTakeoverFromStockInMidCanary(t *testing.T) {
	a := newApp(t)
	stock := a.StartController(lab.ControllerOptions{Program: lab.StockController, Args: scene.Electing})
	public, internal := a.Ingress("public"), a.Ingress("internal", scene.Class(lab.InternalClass))
	a.Start(scene.Canary("nginx: {stableIngresses: [public, internal], additionalIngressAnnotations: {canary-by-header: X-Canary}}", 20, 60))
	a.Serves("v2", 20, public, internal)
	before, stockMetrics := a.GetIngress(publicCanary), metricNames(a, stock)
	changes, err := shared.Kube.NetworkingV1().Ingresses(a.Namespace).Watch(a.Ctx(), metav1.ListOptions{ResourceVersion: before.ResourceVersion, FieldSelector: "metadata.name=" + publicCanary})
	require.NoError(t, err)
	defer changes.Stop()
	finish := a.UnderLoad(public, internal)

	ours := a.StartController(lab.ControllerOptions{Args: scene.Electing})
	a.Passes()
	assert.NotContains(t, a.GetIngress(publicCanary).Annotations, recordKey, "ours acted while the stock controller held the lease")
	stock.Kill()
	a.Passes()

	first, ok := (<-changes.ResultChan()).Object.(*networkingv1.Ingress)
	require.True(t, ok)
	assert.Equal(t, before.UID, first.UID)
	assert.Equal(t, before.Spec, first.Spec)
	assert.Subset(t, first.Annotations, before.Annotations)
	assert.Equal(t, first.ResourceVersion, a.GetIngress(publicCanary).ResourceVersion, "the takeover is one write")
	a.Serves("v2", 20, public, internal)

	a.Promote(3)
	a.Serves("v2", 60, public, internal)
	a.Finish()
	finish()
	assert.Subset(t, metricNames(a, ours), stockMetrics)
}

func TestBlueGreenWorksAsBefore(t *testing.T) {
	a := newApp(t)
	active, preview := a.Ingress("active"), a.Ingress("preview", scene.Paths(scene.Path("/", "canary")))
	a.BlueGreen = blueGreen
	a.Deploy("")
	a.Release("v2")
	a.AwaitPause(0)
	a.Serves("v1", 100, active)
	a.Serves("v2", 100, preview)
	a.Finish()
	a.Serves("v2", 100, active)
}

// inbox is a web server that keeps what it is sent, and answers with its verdict.
type inbox struct {
	url      string
	fails    atomic.Bool
	mu       sync.Mutex
	received string
}

func newInbox(t *testing.T, verdict bool) *inbox {
	t.Helper()
	box := &inbox{}
	box.fails.Store(!verdict)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		box.mu.Lock()
		defer box.mu.Unlock()
		box.received += r.URL.Path + " " + string(body) + "\n"
		_, _ = fmt.Fprintf(w, `{"ok": %t}`, !box.fails.Load())
	}))
	t.Cleanup(server.Close)
	box.url = server.URL
	return box
}

func (b *inbox) await(a *scene.App, text string) {
	a.T.Helper()
	a.Await(func() error {
		b.mu.Lock()
		defer b.mu.Unlock()
		if !strings.Contains(b.received, text) {
			return fmt.Errorf("%q is not in %q", text, b.received)
		}
		return nil
	})
}

func (b *inbox) template(options ...string) string {
	return fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: ask}
spec:
  args: [{name: ingress, value: none}]
  metrics: [{name: ok, successCondition: result == true, provider: {web: {url: "%s/{{args.ingress}}", jsonPath: "{$.ok}"}}, %s}]`, b.url, strings.Join(options, ", "))
}

func TestAnalysisSeesTheNginxBlockAndCanAbort(t *testing.T) {
	for name, block := range map[string]string{"as stock accepts it": "stableIngress: public", "as only we do": "stableIngress: public, stableIngresses: [public]"} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t)
			box := newInbox(t, false)
			a.Apply(box.template())
			a.Ingress("public")
			a.Start(`trafficRouting: {nginx: {` + block + `}}, steps: [{setWeight: 20}, {pause: {}}, {analysis: {templates: [{templateName: ask}],
  args: [{name: ingress, valueFrom: {fieldRef: {fieldPath: spec.strategy.canary.trafficRouting.nginx.stableIngress}}}]}}]`)
			a.CLI("promote")
			box.await(a, "/public ")
			a.AwaitCanaryWeight("public", 0)
			assert.True(t, a.Rollout().Status.Abort)
		})
	}
}

func TestNotificationsSeeTheRoutingAndLeaveItAlone(t *testing.T) {
	a := newApp(t)
	box := newInbox(t, true)
	a.Apply(fmt.Sprintf(`apiVersion: v1
kind: ConfigMap
metadata: {name: argo-rollouts-notification-configmap}
data:
  service.webhook.box: "url: %s"
  trigger.on-rollout-updated: "- send: [updated]"
  trigger.on-paused: "- {when: rollout.status.phase == 'Paused', send: [paused]}"
  template.updated: "webhook: {box: {method: POST, body: 'updated {{.rollout.spec.strategy.canary.trafficRouting.nginx.stableIngress}}'}}"
  template.paused: "webhook: {box: {method: POST, body: paused}}"`, box.url))
	a.StartBehindGateway()
	a.Annotations = `notifications.argoproj.io/subscribe.on-rollout-updated.box: "", notifications.argoproj.io/subscribe.on-paused.box: ""`
	public, main := a.Ingress("public"), a.Route("main")
	a.Start(scene.Canary("nginx: {stableIngress: public}, "+viaMain, 20, 60))
	box.await(a, "updated public")
	box.await(a, "paused")
	scene.Becomes(a, true, func() bool { return a.Rollout().Annotations["notified.notifications.argoproj.io"] != "" })
	a.Promote(3)
	a.Serves("v2", 60, public, main)
	assert.Zero(t, a.Events("RoutingUpdated", "back to stable"), "the Route was released, so the cache lost the openshift block")
}

// viaALB names a router of the engine's own.
const viaALB = "alb: {ingress: alb, servicePort: 80}"

func albIngress(a *scene.App) {
	action := scene.Path("/", "stable")
	action.Backend.Service.Port = networkingv1.ServiceBackendPort{Name: "use-annotation"}
	a.Ingress("alb", scene.Class("alb"), scene.Paths(action))
}

func albAction(a *scene.App) string {
	return a.GetIngress("alb").Annotations["alb.ingress.kubernetes.io/actions.stable"]
}

func TestAnotherRouterNeitherLosesItsWeightNorOverrulesOurHold(t *testing.T) {
	a := newApp(t)
	albIngress(a)
	a.Route("main")
	a.Start(scene.Canary(viaALB+", "+viaMain, 20, 60))
	a.AwaitSplit("main", "stable/80 canary/20")
	assert.Contains(t, albAction(a), `"Weight":20`)

	a.DeleteRoute("main")
	a.CLI("promote")
	a.HeldAt(2)
	a.Route("main")
	a.AwaitPause(3)
	assert.Contains(t, albAction(a), `"Weight":60`)
}

func TestTheAnalysisControllerRunsAlone(t *testing.T) {
	a := newApp(t)
	a.StartController(lab.ControllerOptions{Args: []string{"--controllers=analysis"}})
	a.Submit(scene.Canary(viaMain, 20))
	a.Apply(fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: AnalysisRun
metadata: {name: alone, labels: {%s: %s}}
spec: {metrics: [{name: ok, successCondition: result == true, provider: {web: {url: "%s", jsonPath: "{$.ok}"}}}]}`,
		v1alpha1.LabelKeyControllerInstanceID, a.Instance, newInbox(t, true).url))
	scene.Becomes(a, v1alpha1.AnalysisPhaseSuccessful, func() v1alpha1.AnalysisPhase {
		run, _ := shared.Argo.ArgoprojV1alpha1().AnalysisRuns(a.Namespace).Get(a.Ctx(), "alone", metav1.GetOptions{})
		return ptr.Deref(run, v1alpha1.AnalysisRun{}).Status.Phase
	})
	assert.Empty(t, a.Rollout().Status.Phase)
}

func TestBothListsOfIngressesAreValid(t *testing.T) {
	onBoth(t, func(a *scene.App, stock bool) {
		a.Submit(scene.Canary("nginx: {stableIngress: public, stableIngresses: [public]}", 20))
		if stock {
			a.AwaitInvalid("StableIngresses")
		} else {
			a.AwaitHealthy()
		}
	})
}
