package duration

import (
	"testing"

	"pgregory.net/rapid"

	"emberbox/internal/property"
)

func TestWhatIsFormattedReadsBack(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		seconds := rapid.IntRange(0, 3660).Draw(t, "count") * rapid.SampledFrom([]int{1, 60, 3600, 86400}).Draw(t, "unit")
		if got, err := Seconds(Format(seconds)); err != nil || got != seconds {
			t.Fatalf("%s reads as %d, %v", Format(seconds), got, err)
		}
	})
}
