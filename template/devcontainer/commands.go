package devcontainer

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"emberbox/core"
)

// awaitBackground waits while the shell's cgroup has a second process. Each command of a guest has a cgroup of its own,
// which even a daemon stays in. To wait for ever would keep the sandbox from being idle.
const awaitBackground = `IFS=: read -r _ _ group </proc/self/cgroup
while { read -r _ && read -r _; } <"/sys/fs/cgroup$group/cgroup.procs"; do sleep 5; done`

func (f *file) readCommands(c *Container) {
	for _, name := range []string{"onCreateCommand", "updateContentCommand", "postCreateCommand"} {
		if script := f.script(name); script != "" {
			c.Create = append(c.Create, Command{Name: name, Script: script})
		}
	}
	if script := f.script("postStartCommand"); script != "" {
		c.Start = inShell(script) + " || exit\n" + awaitBackground
	}
	const override = "overrideCommand"
	c.Image.UseEntrypoint = !typed[bool](f, override, "true or false") && f.get(override) != nil
	if c.Image.UseEntrypoint && c.Start != "" {
		f.fail(override, "is false, but a sandbox has one start command; start the image's program in postStartCommand")
	}
}

// script returns a command in any of its three forms as a script, or "" if it runs nothing.
func (f *file) script(property string) string {
	several, isObject := f.get(property).(map[string]any)
	if !isObject {
		return f.oneScript(property, f.get(property))
	}
	var scripts []string
	for _, name := range slices.Sorted(maps.Keys(several)) {
		if script := f.oneScript(property+"."+name, several[name]); script != "" {
			scripts = append(scripts, script)
		}
	}
	if len(scripts) < 2 {
		return strings.Join(scripts, "")
	}
	// They run side by side. All are waited for, and the whole fails if any of them does.
	var starts, waits strings.Builder
	for i, script := range scripts {
		fmt.Fprintf(&starts, "%s & job%d=$!; ", inShell(script), i)
		fmt.Fprintf(&waits, "wait $job%d || code=$?; ", i)
	}
	return starts.String() + "code=0; " + waits.String() + "exit $code"
}

func (f *file) oneScript(property string, command any) string {
	switch command := command.(type) {
	case nil:
	case string:
		return strings.TrimSpace(f.substitute(property, command))
	case []any:
		words := make([]string, len(command))
		for i, word := range command {
			words[i] = quote(f.scalar(property, word))
		}
		return strings.Join(words, " ")
	default:
		f.fail(property, "must be a command, or a list of a program and its arguments")
	}
	return ""
}

func inShell(script string) string { return "/bin/sh -c " + quote(script) }

var plainWord = regexp.MustCompile(`^[\w./:@,+-]+$`)

func quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func (f *file) ports() []int {
	const property = "forwardPorts"
	var ports []int
	for _, entry := range f.list(property) {
		text := strings.TrimSpace(f.scalar(property, entry))
		port, err := strconv.Atoi(strings.TrimPrefix(strings.TrimPrefix(text, "localhost:"), "127.0.0.1:"))
		if err != nil {
			f.fail(property, "has %.80q, but only the sandbox's own ports can be published; give a number", text)
		} else if err := core.CheckPort(port, 1024); err != nil {
			f.fail(property, "has %d, which cannot be published: %v", port, err)
		}
		ports = append(ports, port)
	}
	slices.Sort(ports)
	ports = slices.Compact(ports)
	if len(ports) > core.MaxPorts {
		f.fail(property, "may have %d ports at most", core.MaxPorts)
	}
	return ports
}
