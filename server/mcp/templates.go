package mcp

import (
	"context"
	"errors"
	"strings"
	"time"

	"emberbox/core"
	"emberbox/server/api"
	"emberbox/server/show"
)

// logTailBytes is how much of a build's log comes unasked.
const logTailBytes = 4 << 10

var templateTools = []tool{
	define("sandbox_template_list", "List templates", reads, anywhere, call.listTemplates,
		"List the templates that sandbox_create takes as from_template: the team's and the system's. A pending one "+
			"is built when it is first used."),
	define("sandbox_template_create", "Build a template", adds|reachesOut, toCreateTemplate, call.createTemplate,
		"Build a template from a container image and shell steps, so that sandboxes start with all that done. A "+
			"build can take minutes: if it outlasts wait_seconds it goes on, and next says how to wait."),
	define("sandbox_template_info", "Describe a template", reads, toLatestBuild, call.templateInfo,
		"Get a template's status and the end of its latest build's log, and perhaps first wait for that build to end."),
	define("sandbox_template_delete", "Delete a template", destroys|repeatable, anywhere, call.deleteTemplate,
		"Delete one of the team's templates that no sandbox stems from, such as one that failed to build, and free "+
			"its name."),
}

// showTemplate leaves out the spec, whose steps may hold keys.
func (c call) showTemplate(t core.Template) api.Template {
	shown := show.Template(c.actor, t)
	shown.BuildSpec = nil
	return shown
}

func (c call) listTemplates(in struct {
	Prefix string `json:"name_prefix,omitempty" jsonschema:"Keep only those whose name begins with this."`
	paged
},
) (any, error) {
	filter := core.TemplateFilter{Page: in.page(), Prefix: in.Prefix, Sort: core.TemplateSorts[0]}
	templates, total, err := c.Templates.List(c.ctx, c.actor, filter)
	return list(c, "templates", in.paged, templates, total, c.showTemplate), err
}

type templateArguments struct {
	Name         string   `json:"name" jsonschema:"Its name: letters, digits and . _ / -"`
	From         string   `json:"from,omitempty" jsonschema:"The container image to start from, such as python:3.13-slim. Give this, from_template, from_snapshot or dockerfile."`
	FromTemplate string   `json:"from_template,omitempty" jsonschema:"The template to start from, such as emberbox/base."`
	FromSnapshot string   `json:"from_snapshot,omitempty" jsonschema:"The snapshot whose files it starts with."`
	Dockerfile   string   `json:"dockerfile,omitempty" jsonschema:"The text of a Dockerfile to build. It has no local files to COPY."`
	Steps        []string `json:"run_steps,omitempty" jsonschema:"Shell commands to run in order, such as pip install pandas."`
	StartCmd     string   `json:"start_cmd,omitempty" jsonschema:"A command that is already running in each of its sandboxes."`
	ReadyCmd     string   `json:"ready_cmd,omitempty" jsonschema:"A command that succeeds once start_cmd is ready."`
	AllowOut     []string `json:"allow_out,omitempty" jsonschema:"All that the steps and start_cmd may reach, such as packages.example.com. Its sandboxes start with these rules too, unless they are given their own. Default: those of from_template, or else all that is public."`
	DenyOut      []string `json:"deny_out,omitempty" jsonschema:"Addresses or CIDRs that they may not reach. 0.0.0.0/0, with no allow_out, closes everything."`
	sizing
	starting
}

func (in templateArguments) spec() (core.TemplateSpec, error) {
	size, err := in.request()
	build := core.BuildSpec{
		From:         in.From,
		FromTemplate: in.FromTemplate,
		FromSnapshot: in.FromSnapshot,
		Steps:        show.All(in.Steps, func(script string) core.Step { return core.Step{Run: script} }),
		StartCmd:     in.StartCmd,
		ReadyCmd:     in.ReadyCmd,
	}
	if in.Dockerfile != "" {
		build.Dockerfile = &core.Dockerfile{Text: in.Dockerfile}
	}
	if len(in.AllowOut)+len(in.DenyOut) > 0 {
		build.Network = &core.Network{AllowOut: in.AllowOut, DenyOut: in.DenyOut}
	}
	return core.TemplateSpec{Name: in.Name, SizeRequest: size, Build: build}, err
}

func (c call) createTemplate(in templateArguments) (any, error) {
	spec, err := in.spec()
	if err != nil {
		return nil, err
	}
	t, _, err := c.Templates.Create(c.ctx, c.actor, spec)
	if err != nil {
		return nil, err
	}
	answer, err := c.followBuild(t, nil, in.patience())
	if err == nil && answer.failure != nil {
		const format = "%s; sandbox_template_info has the log, and sandbox_template_delete frees the name %s"
		return nil, core.Errorf(answer.failure.Code, format, answer.failure.Message, t.Name)
	}
	return answer, err
}

type templateRef struct {
	Name string `json:"name" jsonschema:"The template's name or id."`
}

type templateInfoArguments struct {
	templateRef
	Wait   patience `json:"wait_seconds,omitempty" jsonschema:"How long to wait while it is being built. Default 0."`
	Offset *count   `json:"offset,omitempty" jsonschema:"To read the whole log in pages, begin with 0."`
}

func (c call) templateInfo(in templateInfoArguments) (any, error) {
	t, err := c.Templates.Get(c.ctx, c.actor, in.Name)
	if err != nil {
		return nil, err
	}
	return c.followBuild(t, in.Offset, in.Wait)
}

// built is a template, with part of its latest build's log.
type built struct {
	api.Template
	Log     string `json:"log"`
	Next    *next  `json:"next,omitempty"`
	failure *core.Error
}

var errPageFull = errors.New("the page is full")

// followBuild waits for a template's latest build.
// It keeps a page of the log from an offset, or the end of the log if there is no offset.
func (c call) followBuild(t core.Template, offset *count, wait patience) (answer built, err error) {
	ctx := c.ctx
	var at int64
	if offset != nil {
		at = int64(*offset)
	}
	if t.Latest.Open() {
		// An open build's log has no end to stop at, and reading what is there takes a moment.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, max(wait.duration(), time.Second))
		defer cancel()
	}
	if t.Latest.ID != "" {
		_, err = c.Templates.FollowBuild(ctx, t.Latest, at, func(output core.BuildOutput, end int64) error {
			if offset != nil && answer.Log != "" && len(answer.Log)+len(output.Text) > pageBytes {
				return errPageFull
			}
			answer.Log += output.Text
			at = end
			if offset == nil {
				answer.Log = answer.Log[max(len(answer.Log)-logTailBytes, 0):]
			}
			return nil
		})
	}
	full := errors.Is(err, errPageFull)
	if err != nil && !full && ctx.Err() == nil {
		return answer, err
	}
	t, err = c.Templates.Get(c.ctx, c.actor, t.ID)
	answer.Template = c.showTemplate(t)
	answer.Log = strings.ToValidUTF8(answer.Log, "")
	answer.failure = t.Latest.Error
	if full {
		answer.Next = c.more("offset", at)
	} else if t.Latest.Open() {
		again := object{"name": t.Name, "wait_seconds": usualWait}
		answer.Next = &next{"It is still being built.", "sandbox_template_info", again}
	}
	return answer, err
}

func (c call) deleteTemplate(in templateRef) (any, error) {
	return object{"name": in.Name, "deleted": true}, c.Templates.Delete(c.ctx, c.actor, in.Name)
}
