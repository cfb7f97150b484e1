//go:build slow && !firecracker

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Each agent is given a file of notes, and the model has it read them in the sandbox.
func TestSlowFrameworksWorkThroughE2B(t *testing.T) {
	s := shared(t)
	for framework, program := range map[string]string{
		"openai-agents": "with_openai_agents.py", "deepagents": "with_deepagents.py",
	} {
		t.Run(framework, func(t *testing.T) {
			u := newE2BUser(t, s).onLaptop().having("OPENAI_API_KEY=" + modelKey)
			model := offerOpenAI(t)
			agent := u.program(e2bSDK(framework+"/bin/python"), program, "RUN<<echo $(cat notes.txt) is $((6*7)) for $(id -un)>>")
			got := u.run(compat(agent))
			if !strings.HasPrefix(got, "Done: six times seven is 42 for user") || model.Requests() != 2 {
				t.Errorf("after %d requests the agent said %q", model.Requests(), got)
			}
			if left := u.list(""); len(left) > 0 {
				t.Errorf("it left %d sandboxes", len(left))
			}
		})
	}
}

// Harbor's agent "oracle" runs the task's solution, and "nop" does nothing.
func TestSlowHarborScoresATaskThroughE2B(t *testing.T) {
	u := newE2BUser(t, shared(t)).onLaptop().having("HARBOR_TELEMETRY=off", "LITELLM_LOCAL_MODEL_COST_MAP=true")
	offerUbuntu(t)
	t.Cleanup(func() {
		for _, built := range as[[]template](u.Call("GET", "/templates", nil).Is(200)) {
			if strings.HasPrefix(built.Name, "harbor-") {
				u.Call("DELETE", built.Path(""), nil).Is(204)
			}
		}
	})
	for agent, want := range map[string]float64{"oracle": 1, "nop": 0} {
		run := []string{e2bTool(t, "harbor/bin/harbor"), "run", "--env", "e2b", "--path", "sum", "--agent", agent}
		output := u.run(compat(run, "--jobs-dir", "jobs", "--job-name", agent))
		trials, _ := filepath.Glob(filepath.Join(u.dir, "jobs", agent, "*", "result.json"))
		if len(trials) != 1 {
			t.Fatalf("%s had the trials %q:\n%s", agent, trials, output)
		}
		var trial struct {
			Verifier  struct{ Rewards map[string]float64 } `json:"verifier_result"`
			Exception any                                  `json:"exception_info"`
		}
		text, err := os.ReadFile(trials[0])
		must(t, err, json.Unmarshal(text, &trial))
		if reward, scored := trial.Verifier.Rewards["reward"]; !scored || reward != want || trial.Exception != nil {
			t.Errorf("%s scored %v, want %v: %v", agent, trial.Verifier.Rewards, want, trial.Exception)
		}
	}
}
