package templatecmd

import (
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/buildcontext"
	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/cli/sandboxcmd"
	"emberbox/cmd/internal/cli/secretcmd"
	"emberbox/core"
)

// buildOptions are the flags of emberbox template build.
type buildOptions struct {
	size               core.SizeRequest
	build              core.BuildSpec
	agent              core.AgentSpec
	file, archive, tag string
	allow, deny        []string
	devcontainer       buildcontext.DevcontainerFlag
	target             string
	args, secrets      map[string]string
	all, allowSecrets  bool
	noCache, detach    bool
}

func buildTemplateCommand() *cobra.Command {
	o := buildOptions{args: map[string]string{}, secrets: map[string]string{}}
	cmd := &cobra.Command{
		Use:   "build NAME [DIR]",
		Short: "Build a template, or build it again",
		Long: `Build a template from a Dockerfile, a dev container, an image, another template, a snapshot or
an archive from docker save, and follow its log. You do not need Docker. Ctrl-C only detaches.

DIR is the build context: the files that the build may copy, except what its .dockerignore
lists. Unless a flag names another source, the Dockerfile in DIR is built, or else its dev
container. Without DIR, the context is the directory of the -f file, or else the current
directory.

--run, --copy, --env, --workdir and --user add steps, which run after the source, in the order
given. --env, --workdir and --user also become the defaults of the template's sandboxes.

If the template exists, it is rebuilt. A spec that you give replaces the old spec entirely; with
no spec, the old spec is used. The template stays usable during the build, and existing
sandboxes keep their disks. If you give a spec and files that have not changed, nothing is
built, unless you add --no-cache.

--allow and --deny limit the network of the steps and the start command, and the template's
sandboxes start with the same rules. Without these flags, the template keeps its rules, or
inherits the rules of its parent template. To open the network, give --allow all.

A spec file is JSON or YAML: the body of POST /templates, or only its build_spec. Flags override
the file's settings, and add their steps after the file's steps.

  memory_mib: 2048
  build_spec:
    from: python:3.13-slim    # or from_template
    steps:
      - copy: {from: requirements.txt, to: /tmp/}
      - run: pip install -r /tmp/requirements.txt
      - env: {key: PORT, value: 8000}
      - user: {name: dev, sudo: true}
      - workdir: /workspace
    agent: claude-code
    network: {allow_out: [packages.example.com, files.example.net]}
    ports: [8000]
    start_cmd: python -m http.server $PORT
    ready_cmd: python -c 'import socket; socket.create_connection(("localhost", 8000))'`,
		Example: `  emberbox template build api .
  emberbox template build api . -f deploy/api.Dockerfile --target runtime --entrypoint --port 8000
  emberbox template build dev . --devcontainer
  emberbox template build py --from python:3.13-slim --run 'pip install pytest' --user dev --sudo
  emberbox template build api -f template.yaml
  docker save my-app | emberbox template build my-app --archive -
  emberbox template build py --allow packages.example.com --allow files.example.net
  emberbox create --template py`,
		Args:              command.ArgCount(1, 2),
		ValidArgsFunction: completeNameAndDir,
		RunE:              command.WithClient(o.run),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	o.addSourceFlags(cmd)
	o.addStepFlags(cmd)
	sandboxcmd.AgentFlags(cmd, &o.agent)
	flags.StringVar(&o.build.StartCmd, "start", "", "a `command` that is already running in each new sandbox")
	flags.BoolVar(&o.build.UseEntrypoint, "entrypoint", false, "use the image's ENTRYPOINT and CMD as the start command")
	flags.StringVar(&o.build.ReadyCmd, "ready", "", "a `command` that succeeds once the start command is ready")
	flags.Func("port", "publish this `port` in each new sandbox", o.addPort)
	flags.Func("secret", "give only the build a placeholder token for the stored `[VARIABLE=]SECRET`", o.addSecret)
	flags.StringArrayVar(&o.allow, "allow", nil, "allow a host, IP range or URL, and block whatever no `rule` allows")
	flags.StringArrayVar(&o.deny, "deny", nil, "block this IP `address` or range, or 'all' for the whole network")
	sandboxcmd.SizeFlags(flags, &o.size)
	flags.BoolVar(&o.noCache, "no-cache", false, "run every step, even if nothing has changed")
	flags.BoolVarP(&o.detach, "detach", "d", false, "return as soon as the build has begun")
	cmd.MarkFlagsMutuallyExclusive("start", "entrypoint")
	return cmd
}

func completeNameAndDir(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) == 1 {
		return nil, cobra.ShellCompDirectiveFilterDirs
	}
	return command.CompleteTemplates(1)(cmd, args, prefix)
}

// addSourceFlags adds the flags that say what a build starts from, and with which files.
func (o *buildOptions) addSourceFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&o.file, "file", "f", "", "build this `file`: a Dockerfile, a devcontainer.json or a spec; - is stdin")
	flags.StringVar(&o.target, "target", "", "build this `stage` of the Dockerfile (default: its last)")
	flags.Func("build-arg", "`NAME=VALUE` for a Dockerfile's ARG; NAME alone copies it from your environment",
		command.AddVariable(cmd, o.args))
	o.devcontainer.Add(flags, "build DIR's dev container")
	flags.BoolVar(&o.all, "all", false, "for a dev container, also upload .git and the files that git ignores")
	flags.BoolVar(&o.allowSecrets, "allow-secrets", false, "upload a .env or a .git/config even if it holds a key")
	flags.StringVar(&o.build.From, "from", "", "start from this OCI `image`, such as ubuntu:22.04")
	flags.StringVar(&o.build.FromTemplate, "from-template", "", "start from this `template`, such as base")
	flags.StringVar(&o.build.FromSnapshot, "from-snapshot", "", "start from the files of this `snapshot`")
	flags.StringVar(&o.archive, "archive", "", "start from the image in this `file` from docker save, or - for stdin")
	flags.StringVar(&o.tag, "tag", "", "the image's `name`, in an archive that has several")
	cmd.MarkFlagsMutuallyExclusive("from", "from-template", "from-snapshot", "archive", "devcontainer")
	_ = cmd.RegisterFlagCompletionFunc("from-template", command.CompleteTemplates(-1))
}

func (o *buildOptions) addPort(text string) error {
	port, err := command.ParsePort(text)
	o.build.Ports = append(o.build.Ports, port)
	return err
}

func (o *buildOptions) addSecret(text string) error {
	bind := secretcmd.ParseBind(text)
	if bind.EnvKey == "id" {
		return errors.New("a build's secrets come from the vault: run emberbox secret set NAME, and give --secret ID=NAME")
	}
	o.secrets[bind.EnvKey] = bind.SecretName
	return nil
}

// addStepFlags adds the flags that each append a step to the build.
func (o *buildOptions) addStepFlags(cmd *cobra.Command) {
	add := func(step core.Step, text string) error {
		o.build.Steps = append(o.build.Steps, step)
		return command.CheckText(text)
	}
	flags := cmd.Flags()
	flags.Func("run", "step: run this shell `command`", func(text string) error {
		return add(core.Step{Run: text}, text)
	})
	flags.Func("copy", "step: copy `FROM:TO`, from a file, a directory or a pattern in DIR", func(text string) error {
		from, to, found := strings.Cut(text, ":")
		if !found || filepath.IsAbs(text) {
			return errors.New("give FROM:TO, such as src:/app/src, with FROM relative to DIR")
		}
		return add(core.Step{Copy: &core.StepCopy{From: filepath.ToSlash(from), To: to}}, text)
	})
	flags.FuncP("env", "e", "step: set `NAME=VALUE`; NAME alone copies it from your environment", func(text string) error {
		env := map[string]string{}
		if err := command.AddVariable(cmd, env)(text); err != nil {
			return err
		}
		for name, value := range env {
			o.build.Steps = append(o.build.Steps, core.Step{Env: &core.StepEnv{Key: name, Value: value}})
		}
		return nil
	})
	flags.FuncP("workdir", "w", "step: go to this `directory`", func(text string) error {
		return add(core.Step{Workdir: text}, text)
	})
	flags.FuncP("user", "u", "step: switch to this `user`, and create it if needed", func(text string) error {
		return add(core.Step{User: &core.StepUser{Name: text}}, text)
	})
	flags.BoolFunc("sudo", "give sudo to the --user just before it", o.giveSudo)
}

func (o *buildOptions) giveSudo(text string) (err error) {
	for _, step := range slices.Backward(o.build.Steps) {
		if step.User != nil {
			step.User.Sudo, err = strconv.ParseBool(text)
			return err
		}
	}
	return errors.New("put it after the --user who is to have sudo")
}

func (o *buildOptions) run(in command.Invocation) error {
	p, err := o.plan(in)
	if err != nil {
		return err
	}
	t, b, err := o.begin(in, p)
	if errors.Is(err, errUpToDate) {
		in.Note("%s is up to date: its spec and its files have not changed. To build it anyway, add --no-cache.", t.Name)
		return in.Show(t, templateRows(t))
	}
	if err != nil {
		return err
	}
	if o.detach {
		defer in.Note("%s", waysToBuild(t.Name))
	} else if err := followBuild(in, t.Name, b, buildPrinter(in.ScreenOf(in.Stderr))); err != nil {
		return err
	}
	if t, err = in.FindTemplate(in.Ctx, b.TemplateID); err != nil {
		return err
	}
	return in.Show(t, templateRows(t))
}
