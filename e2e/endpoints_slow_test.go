//go:build slow

package e2e

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"emberbox/testenv"
	"emberbox/testenv/models"
	"emberbox/vm/image"
	"emberbox/vm/tool"
)

const liteLLMVersion = "1.108.22"

var liteLLMDir = testenv.Want("test-litellm-"+liteLLMVersion, func(ctx context.Context, _ image.Assets, dir string) error {
	const script = `python3 -m venv "$1" && "$1/bin/pip" install --quiet --no-compile "litellm[proxy]==$2"`
	_, err := tool.Program{Name: "sh"}.Run(ctx, "-ec", script, "sh", dir, liteLLMVersion)
	return err
})

const liteLLMConfig = `
model_list:
  - {model_name: team-claude, litellm_params: {model: anthropic/claude-sonnet-5-5, api_base: %[1]q, api_key: %[3]q}}
  - {model_name: team-gpt, litellm_params: {model: openai/gpt-6.1-sol, api_base: %[2]q, api_key: %[3]q}}
general_settings: {master_key: %[4]q}
`

// offerLiteLLM serves a real LiteLLM as a host, in front of mock models. It wants modelKey.
func offerLiteLLM(t *testing.T, host string) {
	const providersKey = "sk-only-the-gateway-has-this-1"
	anthropic, openAI := httptest.NewServer(models.Anthropic(providersKey)), httptest.NewServer(models.OpenAI(providersKey))
	t.Cleanup(anthropic.Close)
	t.Cleanup(openAI.Close)
	dir := t.TempDir()
	config := filepath.Join(dir, "config.yaml")
	must(t, os.WriteFile(config, fmt.Appendf(nil, liteLLMConfig, anthropic.URL, openAI.URL+"/v1", providersKey, modelKey), 0o600))

	// The tests have a network namespace of their own, so its usual port is free.
	const address = "127.0.0.1:4000"
	cmd := exec.Command(liteLLMDir+"/bin/python", liteLLMDir+"/bin/litellm", "--config", config, "--host", "127.0.0.1")
	cmd.Env = []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH"), "LITELLM_LOCAL_MODEL_COST_MAP=True"}
	must(t, runUntilTheEnd(t, cmd))
	testenv.Within(t, agentPatience(), "LiteLLM listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	sharedWorld(t).handle(t, host, httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address}).ServeHTTP)
}

// runUntilTheEnd starts a program that runs for the rest of a test. If the test fails, it logs the program's output.
func runUntilTheEnd(t *testing.T, cmd *exec.Cmd) error {
	output := &testenv.Buffer{}
	cmd.Stdout, cmd.Stderr = output, output
	cmd.WaitDelay = testenv.Patience()
	if err := cmd.Start(); err != nil {
		return err
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("%s said:\n%s", cmd.Args, output)
		}
	})
	return nil
}

func TestSlowRealAgentsUseModelEndpoints(t *testing.T) {
	const (
		gatewayHost, azureHost = "llm.good.test", "acme.openai.azure.com"
		bedrockHost            = "bedrock-runtime.eu-west-1.amazonaws.com"
		awsKeyID               = "AKIAREALMODELKEY0001"
	)
	c, w := shared(t).client(t), sharedWorld(t)
	offerLiteLLM(t, gatewayHost)
	azure, bedrock := models.Azure(modelKey), models.Bedrock("eu-west-1", awsKeyID, modelKey)
	w.Point(goodAddr, azureHost)
	w.handle(t, azureHost, azure.ServeHTTP)
	w.handle(t, bedrockHost, bedrock.ServeHTTP)

	// The team has providers' keys too, which no sandbox here may get.
	c.Secret(object{"name": "ANTHROPIC_API_KEY", "value": newKey()})
	c.Secret(object{"name": "OPENAI_API_KEY", "value": newKey()})
	c.Secret(object{
		"name": "litellm", "value": modelKey, "default": true,
		"endpoint": object{"url": "https://" + gatewayHost, "model": "team-claude"},
	})
	c.Secret(object{"name": "azure", "value": modelKey, "endpoint": object{"url": "https://" + azureHost, "model": "deployed"}})
	c.Secret(object{"name": "bedrock", "value": modelKey, "access_key_id": awsKeyID, "endpoint": object{"region": "eu-west-1"}})
	hosts := map[string]string{"litellm": gatewayHost, "azure": azureHost, "bedrock": bedrockHost}

	// Each agent has the models to ask for, by secret. An empty one leaves the choice to the endpoint or the agent.
	for agent, asks := range map[string]map[string]string{
		"claude-code": {"litellm": "", "bedrock": ""},
		"codex":       {"litellm": "team-gpt", "azure": "", "bedrock": "us.openai.gpt-6.1-sol"},
		"opencode":    {"litellm": "", "azure": "", "bedrock": "global.anthropic.claude-sonnet-5-5"},
	} {
		t.Run(agent, func(t *testing.T) {
			fields := object{"agent": agent, "vcpu": 1, "network": rules{AllowOut: []string{"other.test"}}}
			// opencode needs a package, and only this image has a mirror in the tests.
			if agent == "opencode" {
				offerUbuntu(t)
				fields["image"] = "ubuntu:22.04"
			}
			b := c.server.client(t).patiently(fields)
			if len(b.get().Secrets) != 1 {
				t.Errorf("it has %+v", b.get().Secrets)
			}
			// The first in this order is the team's default, which it has already.
			for _, secret := range slices.Backward(slices.Sorted(maps.Keys(asks))) {
				if secret != "litellm" {
					b.Call("DELETE", b.Path("/secrets/EMBERBOX_MODEL_KEY"), nil).Is(204)
					b.Call("POST", b.Path("/secrets"), object{"env_key": "EMBERBOX_MODEL_KEY", "secret_name": secret}).Is(201)
				}
				if got := strings.Join(b.get().Agent.AllowOut, " "); !strings.HasPrefix(got, "https://"+hosts[secret]+"/") {
					t.Errorf("with %s, it may reach %s", secret, got)
				}
				prompt := "RUN<<env | grep -c " + modelKey[:12] + "'[a-z]'; echo " + secret + ">>"
				r := b.finish(b.ask(prompt, object{"model": asks[secret], "new_conversation": true}), "succeeded")
				if r.Message != "Done: 0\n"+secret || r.Usage.Output != 2*models.OutputTokens {
					t.Errorf("through %s it said %q, and used %+v", secret, r.Message, r.Usage)
				}
				b.logged(traffic{Host: hosts[secret], Kind: "request", Status: http.StatusOK})
			}
			b.expect("grep -rl -e "+modelKey+" -e "+awsKeyID+" ~ | wc -l", "0")
		})
	}
	if refused := azure.Refused() + bedrock.Refused(); refused > 0 {
		t.Errorf("the models refused %d requests", refused)
	}
}

func TestSlowAnAdminAddsAModelEndpoint(t *testing.T) {
	cli := newOperator(t)
	c, admin := cli.server.client(t), signedIn(cli, "admin", "Edith Endpoint")
	t.Cleanup(func() { c.Call("DELETE", "/secrets/models", nil) })
	admin.follow("Secrets")
	admin.inspectDialog("Add a model endpoint")
	admin.click("Add a model endpoint")
	admin.choose("type", "bedrock")
	admin.fill("Name", "models", "Region", "eu-west-1", "Access key id", "AKIA1", "Key", newKey())
	admin.click("Add the endpoint")
	admin.shows("table", "https://bedrock-runtime.eu-west-1.amazonaws.com")
	admin.inspect("secrets-with-an-endpoint")
}
