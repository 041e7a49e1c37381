package openshift

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	routev1 "github.com/openshift/api/route/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/utils/ptr"
)

// parse reads backends in the form "stable/80 canary/20". One without a weight has none.
func parse(text string) (out backends) {
	for part := range strings.FieldsSeq(text) {
		backend := routev1.RouteTargetReference{Kind: "Service", Name: part}
		if name, weight, ok := strings.Cut(part, "/"); ok {
			number, _ := strconv.ParseInt(weight, 10, 32)
			backend.Name, backend.Weight = name, ptr.To(int32(number))
		}
		out = append(out, backend)
	}
	return out
}

func (b backends) String() string {
	var parts []string
	for _, backend := range b {
		parts = append(parts, fmt.Sprint(backend.Name, "/", weightOf(backend)))
	}
	return strings.Join(parts, " ")
}

func TestSplit(t *testing.T) {
	for _, row := range []struct {
		declared    string
		weight, max int32
		want        string
	}{
		{"stable", 20, 100, "stable/80 canary/20"},
		{"stable/1", 20, 100, "stable/80 canary/20"},
		{"stable/100 canary/0", 20, 100, "stable/80 canary/20"},
		{"stable/100", 100, 100, "stable/0 canary/100"},
		{"stable/90 legacy/10", 20, 100, "stable/72 legacy/10 canary/18"},
		{"legacy/10 stable/90", 100, 100, "legacy/10 stable/0 canary/90"},
		{"stable legacy", 50, 100, "stable/50 legacy/100 canary/50"},
		{"stable/1 legacy/1 off/0", 25, 100, "stable/192 legacy/256 off/0 canary/64"},
		{"stable/100", 125, 1000, "stable/252 canary/36"},
		{"stable/100", 1, 100000, "stable/256 canary/1"},
		{"stable/100", 99999, 100000, "stable/1 canary/256"},
		{"stable/256", math.MaxInt32 / 2, math.MaxInt32 - 1, "stable/50 canary/50"},
	} {
		got, err := parse(row.declared).split("stable", []portion{{"canary", row.weight}}, row.max)
		require.NoError(t, err)
		assert.Equal(t, row.want, got.String(), "%+v", row)
	}
	_, err := parse("stable a b c").split("stable", []portion{{"canary", 20}}, 100)
	assert.ErrorContains(t, err, "4 alternate backends")
}

func TestAnySplitIsValidAndClose(t *testing.T) {
	for seed := range uint64(1000) {
		random := rand.New(rand.NewPCG(seed, 0))
		stable, legacy, limit := 1+random.Int32N(256), random.Int32N(257), 1+random.Int32N(2000)
		weight := 1 + random.Int32N(limit)
		got, err := parse(fmt.Sprintf("stable/%d legacy/%d", stable, legacy)).split("stable", []portion{{"canary", weight}}, limit)
		require.NoError(t, err)
		ours, part := float64(stable)/float64(stable+legacy), float64(weight)/float64(limit)
		total := float64(got.sum([]string{"stable", "canary", "legacy"}))
		for service, want := range map[string]float64{"stable": ours * (1 - part), "canary": ours * part, "legacy": 1 - ours} {
			require.LessOrEqual(t, got.weight(service), int32(maxBackendWeight), "seed %d", seed)
			require.Equal(t, want > 0, got.weight(service) > 0, "seed %d: %s", seed, got)
			require.InDelta(t, want, float64(got.weight(service))/total, 0.005, "seed %d: %s", seed, got)
		}
		require.Equal(t, "stable", got[0].Name, "seed %d", seed)
	}
}

func TestTheUsersEditsDuringASplitAreKept(t *testing.T) {
	const mixed, split, full = "stable/90 legacy/10", "stable/72 legacy/10 canary/18", "canary/90 legacy/10"
	for name, row := range map[string]struct{ declared, written, live, want string }{
		"no edit":                      {mixed, split, split, mixed},
		"alternates stripped":          {"stable/100", "stable/80 canary/20", "stable/80", "stable/100"},
		"the manifest applied again":   {mixed, split, mixed, mixed},
		"a new manifest applied":       {mixed, split, "stable/50 legacy/50", "stable/50 legacy/50"},
		"another backend reweighted":   {mixed, split, "stable/72 legacy/30 canary/18", "stable/90 legacy/30"},
		"another backend removed":      {mixed, split, "stable/72 canary/18", "stable/90"},
		"another backend added":        {mixed, split, split + " new/5", mixed + " new/5"},
		"a rescaled backend untouched": {"stable/1 legacy/1", "stable/192 legacy/256 canary/64", "stable/192 legacy/256", "stable/1 legacy/1"},
		"our share edited by hand":     {mixed, split, "stable/0 legacy/10 canary/90", mixed},
		"stable set to zero":           {"stable/100", "stable/80 canary/20", "stable/0", "stable/0"},
		"all moved to another backend": {mixed, split, "stable/0 legacy/100", "stable/0 legacy/100"},
		"the same, with ours left on":  {mixed, split, "stable/0 legacy/100 canary/18", "stable/0 legacy/100"},
		"the same, at 100%":            {mixed, "stable/0 legacy/10 canary/90", "stable/0 legacy/100", "stable/0 legacy/100"},
		"alternates stripped at 100%":  {"stable/100", "stable/0 canary/100", "stable/0", "stable/100"},
		"stable reweighted":            {mixed, split, "stable/50 legacy/10 canary/18", "stable/50 legacy/10"},
		"every weight edited":          {mixed, split, "stable/10 legacy/70 canary/20", "stable/30 legacy/70"},
		"another backend renamed":      {mixed, split, "stable/72 older/10 canary/18", "stable/90 older/10"},
		"a weight that we had written": {"stable/1 legacy/1", "stable/192 legacy/256 canary/64", "stable/5 legacy/256", "stable/5 legacy/256"},
		"an edit at 100%":              {mixed, full, "canary/90", "stable/90"},
		"pointed elsewhere":            {"stable/100", "stable/80 canary/20", "billing/80 canary/20", "billing/100"},
		"pointed elsewhere at 100%":    {"stable/100", "canary/100", "billing/100", "billing/100"},
		"a placeholder stripped":       {"stable/7 canary/0", "stable/80 canary/20", "stable/80", "stable/7 canary/0"},
		"ping-pong, swapped":           {"canary/100", "stable/80 canary/20", "stable/80", "canary/100"},
		"ping-pong, reset at rest":     {"canary/100", "stable/100", "canary/100", "canary/100"},
	} {
		rec := record{Stable: "stable", Canary: "canary", Declared: parse(row.declared), Written: parse(row.written)}
		assert.Equal(t, row.want, rec.declared(parse(row.live)).String(), name)
	}
}
