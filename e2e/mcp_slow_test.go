//go:build slow && !firecracker

package e2e

import (
	"strings"
	"testing"

	"emberbox/core"
)

func TestSlowMCPEveryToolOverHTTP(t *testing.T) {
	takeTour(t, func(member client, settings ...string) []mcpClient {
		return []mcpClient{member.mcpOverHTTP(t, statelessEra, settings...)}
	})
}

func TestSlowMCPEveryToolOverStdio(t *testing.T) {
	takeTour(t, func(member client, settings ...string) []mcpClient {
		return []mcpClient{member.mcpOverStdio(t, handshakeEra, settings...)}
	})
}

func TestSlowMCPClientsAndHandlesOutliveTheServer(t *testing.T) {
	s := shared(t)
	c := s.client(t)
	b := c.create(nil)
	overStdio, overHTTP := c.mcpOverStdio(t, handshakeEra, "sandbox="+b.ID), c.mcpOverHTTP(t, handshakeEra, "sandbox="+b.ID)
	waiting := object{"sandbox_id": b.ID, "command": gated("/tmp/go"), "timeout_ms": 900_000, "wait_seconds": 0}
	next := overStdio.call("sandbox_exec", waiting).ok().Next
	s.kill()
	down := overStdio.call("sandbox_list", object{})
	listed := c.mcpOverStdio(t, statelessEra).tools()
	s.start(t)
	if len(listed) != len(overHTTP.tools()) {
		t.Errorf("with the server down, stdio lists %d tools", len(listed))
	}
	down.fails("sandbox_unavailable", "nothing was done")
	b.sh("touch /tmp/go")
	for _, m := range []mcpClient{overStdio, overHTTP} {
		m.call(next.Tool, next.Arguments).ok().says(`after\n"`, `"exit_code":0`)
	}
}

func TestSlowMCPFilesUpToTheirLimits(t *testing.T) {
	c := shared(t).client(t)
	b := c.create(nil)
	b.sh("mkdir /tmp/fits /tmp/over; head -c 6M /dev/urandom | tee /tmp/fits/a /tmp/over/a >/tmp/over/b")
	overStdio := c.mcpOverStdio(t, handshakeEra, "sandbox="+b.ID)
	// Escaped, and given twice, this is more than the client reads. It stays connected.
	b.Call("POST", files("/tmp/escaped"), strings.Repeat("\x01", core.MiB)).Is(200)
	overStdio.call("sandbox_files_read", object{"sandbox_id": b.ID, "path": "/tmp/escaped", "limit": core.MiB}).
		fails("too_large", "stdio")
	for _, m := range []mcpClient{c.mcpOverHTTP(t, handshakeEra, "sandbox="+b.ID), overStdio} {
		write := object{"sandbox_id": b.ID, "path": "big", "content": strings.Repeat("<p>text ", core.MiB)}
		m.call("sandbox_files_write", write).says(`"size":8388608`)
		read := object{"sandbox_id": b.ID, "path": "big", "limit": core.MiB}
		if got := m.call("sandbox_files_read", read).ok().Content; len(got) != core.MiB {
			t.Errorf("over %s it read %d bytes", m.name, len(got))
		}
		download := object{"sandbox_id": b.ID, "path": "/tmp/fits"}
		if got := m.call("sandbox_files_download_dir", download).ok().blob; len(got) < 6*core.MiB {
			t.Errorf("over %s the zip has %d bytes", m.name, len(got))
		}
		m.call("sandbox_files_download_dir", object{"sandbox_id": b.ID, "path": "/tmp/over"}).fails("too_large", "10 MiB")
	}
}

func TestSlowMCPClonesARepositoryAndKeepsTheBestAttempt(t *testing.T) {
	s := shared(t)
	c, local, key := s.client(t), s.newCheckout(t), newKey()
	t.Cleanup(c.deleteEverything)
	host := gitHost(t, key, "acme/site.git")
	sharedWorld(t).handle(t, "git.good.test", host)
	local.publish(host, key)
	token := c.Secret(object{
		"name": "mcp_clone", "value": key, "hosts": []string{"git.good.test"}, "auth": object{"type": "basic"},
	})
	r := &tour{t: t, members: []mcpClient{c.mcpOverStdio(t, statelessEra, "secret="+token.Name)}}
	// finish calls a tool, follows its next to the end, and gives the text of all the answers.
	finish := func(tool string, args object) toolAnswer {
		t.Helper()
		answer := r.try(tool, args).ok()
		all := answer.text
		for calls := 0; answer.Next != nil && calls < 20; calls++ {
			answer = r.try(answer.Next.Tool, answer.Next.Arguments).ok()
			all += answer.text
		}
		answer.text = all
		return answer
	}

	create := small(object{"repo": "https://git.good.test/acme/site.git", "agent": shellAgent, "wait_seconds": 170})
	r.try("sandbox_create", create).fails("git_failed", "a secret for its host")
	create["name"] = "port"
	create["secrets"] = object{"TOKEN": token.Name}
	finish("sandbox_create", create).says(`"working_dir":"/workspace/site"`, `"branch":"main"`)
	finish("sandbox_files_write", object{"sandbox_id": "port", "path": "todo", "content": "port it\n"}).
		says("/workspace/site/todo")
	finish("sandbox_exec", object{"sandbox_id": "port", "command": "pwd; echo A=1 >.env"}).says(`"stdout":"/workspace/site\n"`)
	finish("sandbox_changes", object{"sandbox_id": "port"}).says(`"path":"todo"`, `"total":1`)
	finish("sandbox_changes", object{"sandbox_id": "port", "ignored": true}).says(`"path":".env"`, `"total":2`)

	prompts := []string{"echo descent >>src/parser", "echo PEG >>src/parser"}
	finish("sandbox_try", object{"sandbox_id": "port", "prompts": prompts, "check": "grep PEG src/parser"}).
		says(`"done":true`, `"status":"failed"`, `"status":"passed"`)
	finish("sandbox_compare", object{"sandbox_ids": []string{"port-1", "port-2"}, "check": "tail -n 1 src/parser"}).
		says(`"output":"descent\n"`, `"output":"PEG\n"`)
	finish("sandbox_changes", object{"sandbox_id": "port-2", "from_start": true, "patch": true}).says("+PEG", "+port it")
	finish("sandbox_keep", object{"sandbox_id": "port-2"}).says(`"name":"port-1"`)
	c.Call("GET", "/sandboxes/port-1", nil).Is(404)
}
