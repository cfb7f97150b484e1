package timing

import (
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"pgregory.net/rapid"

	"emberbox/internal/property"
)

func TestEachInstantGoesToTheLatestOpenPhase(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			ctx, watch := Start(t.Context())
			open, ends, want := []Phase{Other}, []func(){nil}, map[Phase]time.Duration{}
			for range 30 {
				if i := rapid.IntRange(0, len(open)-1).Draw(t, "end"); i > 0 {
					ends[i]() // in any order, as goroutines do
					open, ends = slices.Delete(open, i, i+1), slices.Delete(ends, i, i+1)
				} else {
					phase := rapid.SampledFrom([]Phase{Store, Jail, VMM}).Draw(t, "phase")
					open, ends = append(open, phase), append(ends, In(ctx, phase))
				}
				step := time.Duration(rapid.IntRange(1, 1000).Draw(t, "step"))
				time.Sleep(step) // the bubble's clock
				want[open[len(open)-1]] += step
			}
			got := watch.Take()
			maps.DeleteFunc(got, func(_ Phase, spent time.Duration) bool { return spent == 0 })
			if !maps.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	})
}

func TestOnlyTheOutermostOperationIsRecordedAndOnlySuccessHasPhases(t *testing.T) {
	operations.Reset()
	phases.Reset()
	for _, err := range []error{errors.New("failed"), nil} {
		ctx, outer := Operation(t.Context(), "outer")
		ctx, inner := Operation(ctx, "inner")
		In(ctx, VMM)()
		inner(&err)
		outer(&err)
		if got := testutil.CollectAndCount(phases); (got == 0) != (err != nil) {
			t.Errorf("after %v there are %d series of phases", err, got)
		}
	}
	if got := testutil.CollectAndCount(operations); got != 2 {
		t.Errorf("there are %d series of operations", got)
	}
}
