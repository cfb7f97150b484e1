package recipe

import "testing"

func TestAVariableMayHaveAFallback(t *testing.T) {
	got := expand("${A:-x} ${EMPTY:-y} ${UNSET:-a:$b} ${UNSET:-}$EMPTY ${UNSET}", map[string]string{"A": "a", "EMPTY": ""})
	if want := "a y a:$b  ${UNSET}"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
