package core

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/argoproj/argo-rollouts/pkg/apis/rollouts/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// scripted is a stand-in for the API server, which the end-to-end tests use for real.
type scripted func(Change[*ingress]) (*ingress, error)

func (s scripted) Write(_ context.Context, change Change[*ingress]) (*ingress, error) {
	return s(change)
}

func (scripted) Get(_ context.Context, _, name string) (*ingress, error) {
	return object(name, "50", "old"), nil
}

func accept(change Change[*ingress]) (*ingress, error) {
	return object(change.After.Name, "100", "new"), nil
}

// reconciler moves the objects a, b and c from the holder "old" to "new", one at a time.
func reconciler(ctx context.Context, t *testing.T, client scripted) *Reconciler {
	t.Helper()
	c := cacheOf(t, object("a", "1", "old"), object("b", "2", "old"), object("c", "3", "old"))
	ro := &v1alpha1.Rollout{Status: v1alpha1.RolloutStatus{CurrentStepIndex: new(int32)}}
	return &Reconciler{
		Context: ctx, Router: moving{writer: &Writer[*ingress]{Kind: KindIngress, Cache: c, Client: client}},
		Pass: Pass{Rollout: ro, History: NewHistory(func(time.Duration) {})}, Report: func(Outcome) {},
	}
}

type moving struct {
	Router
	writer *Writer[*ingress]
}

func (moving) Type() string { return "Moving" }

func (m moving) Apply(ctx context.Context, pass Pass, _ Target) Outcome {
	return m.writer.Write(ctx, pass.History, func() (plan Plan[*ingress]) {
		for _, ing := range m.writer.Cache.Find(Holder("shop", "old")) {
			plan.Changes = append(plan.Changes, Change[*ingress]{Before: ing, After: object(ing.Name, ing.ResourceVersion, "new")})
		}
		return plan
	})
}

func verified(t *testing.T, r *Reconciler) bool {
	t.Helper()
	answer, err := r.VerifyWeight(20)
	require.NoError(t, err)
	return *answer
}

func TestAConflictIsReadAgainAndRetried(t *testing.T) {
	r := reconciler(t.Context(), t, func(change Change[*ingress]) (*ingress, error) {
		if change.Before.ResourceVersion != "50" {
			return nil, apierrors.NewConflict(schema.GroupResource{}, "", errors.New("stale"))
		}
		return accept(change)
	})
	require.NoError(t, r.SetWeight(20))
	assert.True(t, verified(t, r))
}

func TestAFailureOrAPanicStopsNoOtherWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := reconciler(t.Context(), t, func(change Change[*ingress]) (*ingress, error) {
			switch change.Before.Name {
			case "a":
				return nil, errors.New("denied")
			case "b":
				panic("bug")
			}
			return accept(change)
		})
		err := r.SetWeight(20)
		require.ErrorContains(t, err, `Ingress "a": denied`)
		require.ErrorContains(t, err, `Ingress "b": internal error`)
		assert.Equal(t, []string{"c"}, r.outcome.Updated)
		assert.Equal(t, 2, r.outcome.OutOfStep)
	})
}

func TestAWriteThatDoesNotTakeHoldsAWeightAndAHeaderStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := reconciler(t.Context(), t, func(change Change[*ingress]) (*ingress, error) { return change.Before, nil })
		require.NoError(t, r.SetWeight(20))
		assert.False(t, verified(t, r))
		assert.Positive(t, r.outcome.RetryAfter)
		require.NoError(t, r.SetHeaderRoute(nil))
		require.ErrorContains(t, r.SetWeight(20), "header route")
	})
}

func TestAnInterruptionStartsNoFurtherWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		var written []string
		r := reconciler(ctx, t, func(change Change[*ingress]) (*ingress, error) {
			interrupt()
			written = append(written, change.After.Name)
			return accept(change)
		})
		require.ErrorIs(t, r.SetWeight(20), context.Canceled)
		synctest.Wait()
		assert.Equal(t, []string{"a"}, written)
		assert.False(t, verified(t, r))
	})
}

func TestRepairsBackOffButChangesDoNot(t *testing.T) {
	var history History
	now := time.Unix(0, 0)
	var waits []time.Duration
	for range 12 {
		wait := history.wait("a", "20%", now)
		waits, now = append(waits, wait/time.Second), now.Add(wait)
		history.wrote("a", "20%", now)
	}
	assert.Equal(t, []time.Duration{0, 0, 0, 0, 1, 2, 4, 8, 16, 32, 60, 60}, waits)
	assert.Equal(t, []string{"a"}, history.contested(now))
	assert.Zero(t, history.wait("a", "60%", now))
	assert.Zero(t, history.wait("a", "", now))
	assert.Empty(t, history.contested(now.Add(quietPeriod)))
}
