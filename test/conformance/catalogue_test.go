package conformance

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

// quick is the part that `make test` runs.
const quick = `TestMalformedRollout|TestContainerResourceFormats|TestWorkloadRefTemplate|TestBlueGreenUpdate$|TestCanarySetCanaryScale|TestRolloutAbortRetryPromote|TestCanaryInlineAnalysis|TestSMIIngressCanaryStep`

// cannotRun has the reason for each test that the lab cannot run, whatever the controller.
var cannotRun = map[string]string{ //nolint:gosec // two tests have Secret in their names
	"TestAppMeshSuite/TestAppMeshCanaryRollout":    "needs App Mesh's CRDs, which the engine's module lacks",
	"TestAWSSuite/TestALBCanaryUpdate":             "needs an AWS load balancer",
	"TestAWSSuite/TestALBCanaryUpdateMultiIngress": "needs an AWS load balancer",
	"TestAWSSuite/TestALBBlueGreenUpdate":          "needs an AWS load balancer",

	"TestAnalysisSuite/TestAnalysisWithArgs":                     "fetches a gist from the internet",
	"TestAnalysisSuite/TestAnalysisWithSecret":                   "fetches a gist from the internet",
	"TestAnalysisSuite/TestAnalysisWithSharedSecret":             "fetches a gist from the internet",
	"TestAnalysisSuite/TestMultipleAnalysis":                     "asks GitHub's API",
	"TestAnalysisSuite/TestCanaryInconclusiveBackgroundAnalysis": "asks Google's DNS service",
}

var (
	suiteEntry  = regexp.MustCompile(`(?m)^func (Test\w+)\(t \*testing\.T\) \{\s+suite\.Run\(t, new\((\w+)\)\)`)
	suiteMethod = regexp.MustCompile(`(?m)^func \(\w+ \*(\w+)\) (Test\w+)\(\)`)
)

// catalogue returns each test in a folder as SUITE/TEST. It reads the source, since -test.list shows only the suites.
func catalogue(t *testing.T, dir string) (names []string) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, "*_test.go"))
	require.NoError(t, err)
	var source string
	for _, file := range files {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		source += string(content)
	}
	suites := map[string]string{}
	for _, match := range suiteEntry.FindAllStringSubmatch(source, -1) {
		suites[match[2]] = match[1]
	}
	for _, match := range suiteMethod.FindAllStringSubmatch(source, -1) {
		require.Contains(t, suites, match[1], "no function runs the suite of %s", match[2])
		names = append(names, suites[match[1]]+"/"+match[2])
	}
	for name := range cannotRun {
		require.Contains(t, names, name, "cannotRun lists a test that the engine no longer has")
	}
	return names
}
