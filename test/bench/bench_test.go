// Package bench measures the controller beside the stock one, and beside the API server's own speed. It prints, and never judges.
package bench

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollouts-edge/rollouts-edge/test/lab"
	"github.com/rollouts-edge/rollouts-edge/test/scene"
)

var (
	plugin        = flag.String("plugin", "", "path of the OpenShift plugin's binary, to measure the stock controller on Routes")
	gatewayPlugin = flag.String("gateway-plugin", "", "path of the Gateway API plugin's binary, to measure the stock controller on HTTPRoutes")
)

func TestMain(m *testing.M) {
	if err := lab.Isolate(); err != nil {
		log.Fatal(err)
	}
	scene.Patience = 15 * time.Minute
	os.Exit(m.Run())
}

func BenchmarkController(b *testing.B) {
	for _, part := range []struct {
		name    string
		measure func(*testing.B, *lab.Lab)
	}{
		{"Routes", measureRoutes}, {"Ingresses", measureIngresses}, {"HTTPRoutes", measureHTTPRoutes},
		{"Reactions", measureReactions}, {"ManyRoutes", measureManyRoutes}, {"ManyRollouts", measureManyRollouts},
		{"Hanging", measureHanging}, {"Selectors", measureSelectors}, {"Unused", measureUnused}, {"Confirmation", measureConfirmation},
	} {
		b.Run(part.name, func(b *testing.B) {
			// A lab for each part, so that none is measured while the last one's objects are being removed.
			l, err := lab.Start(context.Background(), lab.Options{Name: "bench", NoTraffic: true}) // it must outlive the context, for the clean-ups
			require.NoError(b, err)
			b.Cleanup(l.Stop)
			fmt.Println()
			part.measure(b, l)
			b.ReportMetric(0, "ns/op")
		})
	}
}

func row(work, format string, values ...any) {
	fmt.Printf("  %-44s %s\n", work, fmt.Sprintf(format, values...))
}

func median[T time.Duration | float64](samples []T) T {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

func ms(d time.Duration) string { return fmt.Sprintf("%d ms", d.Milliseconds()) }

// memoryAfter is how long a controller rests before its memory is read.
const memoryAfter = 10 * time.Second

var residentLine = regexp.MustCompile(`VmRSS:\s+(\d+) kB`)

// residentMiB reads the kernel's figure, since a scrape of the metrics would itself take memory.
func residentMiB(b *testing.B, controller *lab.Controller) float64 {
	b.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", controller.PID()))
	require.NoError(b, err)
	kilobytes, err := strconv.ParseFloat(string(residentLine.FindSubmatch(status)[1]), 64)
	require.NoError(b, err)
	return kilobytes / 1024
}
