package tryview

import (
	"cmp"
	"fmt"
	"slices"

	"emberbox/core"
	"emberbox/internal/duration"
	"emberbox/sandbox/compare"
	"emberbox/web/view"
	"emberbox/web/view/sandboxview"
)

// unknown fills a cell whose value has not been measured.
const unknown = "—"

// Results is the table by which sandboxes are compared. It has at least one row.
type Results struct {
	// Try is zero for sandboxes that were picked by hand.
	Try  core.Try
	Rows []ResultRow
}

// ResultRow is a sandbox's result. Pull is the command that fetches its work, if it has a repository.
type ResultRow struct {
	core.Result
	Pull string
}

func (t Results) isTry() bool { return t.Try.ID != "" }

func (t Results) title() string {
	if t.isTry() {
		return "Compare " + view.Plural(len(t.Rows), "attempt", "attempts")
	}
	return "Compare " + view.Plural(len(t.Rows), "sandbox", "sandboxes")
}

// comparesFilesAtOnce reports whether the page may compare the files unasked, which it does only if that resumes nothing.
func (t Results) comparesFilesAtOnce() bool {
	isAsleep := func(row ResultRow) bool { return row.Sandbox.Status != core.Active }
	return !t.isTry() && len(t.Rows) <= compare.MaxCompared && !slices.ContainsFunc(t.Rows, isAsleep)
}

// tryState is how far a try has come, and the tone to show that in.
func tryState(t core.Try) (text, tone string) {
	if t.Done() {
		return "Done", "good"
	}
	done := 0
	for _, attempt := range t.Attempts {
		if attempt.Stage == core.StageDone {
			done++
		}
	}
	return fmt.Sprintf("%d of %d done", done, len(t.Attempts)), "busy"
}

// checksPassed counts the attempts that have passed, once any has been checked.
func checksPassed(t core.Try) string {
	checked, passed := 0, 0
	for _, attempt := range t.Attempts {
		if attempt.Check == nil {
			continue
		}
		checked++
		if attempt.Check.Status == core.CheckPassed {
			passed++
		}
	}
	return view.Either(checked == 0, "", fmt.Sprintf("%d of %d passed", passed, len(t.Attempts)))
}

// checkState is what has become of a row's check, and the tone to show that in. Both are empty if it has no check.
func checkState(row core.Result, spec core.CheckSpec) (text, tone string) {
	switch {
	case row.Check != nil:
		return checkVerdict(*row.Check)
	case spec.Check == "":
		return "", ""
	case row.Stage == core.StageChecking && row.Sandbox.Status == core.Active:
		return "Checking", "busy"
	case row.Stage == core.StageRunning, row.Stage == core.StageChecking:
		return "Waiting", "idle"
	}
	return "Skipped", "idle"
}

func checkVerdict(check core.CheckResult) (text, tone string) {
	switch {
	case check.Status == core.CheckPassed:
		return "Passed", "good"
	case check.Status == core.CheckTimedOut:
		return "Timed out", "bad"
	case check.Status == core.CheckNotRun:
		return "Did not run", "warn"
	case check.ExitCode != nil:
		return fmt.Sprint("Failed, exit ", *check.ExitCode), "bad"
	}
	return "Failed", "bad"
}

func (row ResultRow) time() string {
	if row.Time == 0 {
		return unknown
	}
	return duration.Format(max(int(row.Time.Seconds()), 1))
}

func (row ResultRow) model() string { return cmp.Or(row.Run.Spec.Model, row.Sandbox.Agent.Spec.Model) }

func (row ResultRow) hasFiles() bool {
	return row.Sandbox.Status != core.Failed && row.Sandbox.Status != core.Starting
}

// failure is why the row's sandbox or its run went wrong. A cancelled run needs no explaining.
func (row ResultRow) failure() string {
	switch err := row.Run.Error; {
	case row.Sandbox.Status == core.Failed:
		return "It failed to start, so it has no files to compare: " + sandboxview.Excerpt(row.Sandbox.LastError)
	case err == nil, !row.Run.Ended(), row.Run.Status == core.RunCancelled:
		return ""
	case err.Code == core.MissingCredential:
		return sandboxview.MissingKey(err)
	default:
		return sandboxview.Excerpt(sandboxview.RunFailure(err))
	}
}
