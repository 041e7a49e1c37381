// Package e2e tests the controller as users meet it. The tests share one lab and one
// cluster-wide controller, a namespace each; those that stop a controller start their own.
package e2e

import (
	"context"
	"flag"
	"log"
	"os"
	"testing"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

const (
	viaPublic = "nginx: {stableIngresses: [public]}"
	viaMain   = "openshift: {routes: [main]}"
	viaWeb    = "plugins: {argoproj-labs/gatewayAPI: {httpRoute: web}}"
	viaBoth   = viaPublic + ", " + viaMain
	blueGreen = "activeService: stable, previewService: canary, autoPromotionEnabled: false"

	publicCanary = "web-public-canary"
	nginxKey     = scene.NginxPrefix
	recordKey    = "rollouts-edge.github.io/record"
)

var (
	raceController = flag.Bool("race-controller", false, "run the controller that `make race` builds")

	shared           *lab.Lab
	sharedController *lab.Controller
)

func TestMain(m *testing.M) {
	if servePluginIfAsked() {
		return
	}
	if err := lab.Isolate(); err != nil {
		log.Fatal(err)
	}
	flag.Parse()
	var err error
	if shared, err = lab.Start(context.Background(), lab.Options{Name: "e2e", Settle: "1s", Race: *raceController}); err != nil {
		log.Fatal(err)
	}
	if sharedController, err = shared.StartController(lab.ControllerOptions{}); err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	shared.Stop()
	if races, err := shared.Races(); err != nil || len(races) > 0 {
		log.Fatal("data races: ", races, err)
	}
	os.Exit(code)
}

func newApp(t *testing.T) *scene.App {
	t.Helper()
	t.Parallel()
	return scene.New(t, shared)
}
