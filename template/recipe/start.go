package recipe

import (
	"cmp"
	"context"
	"time"

	"emberbox/core"
	"emberbox/vm/guest"
)

const (
	readyInterval = 2 * time.Second
	readyLimit    = 10 * time.Minute
)

func ignore(core.Stream, []byte) error { return nil }

// CheckShell makes sure that a guest can run commands. It also pulls what first commands need into its page cache.
func CheckShell(ctx context.Context, g *guest.Client) error {
	exit, err := g.Run(ctx, guest.NewCommand(core.Shell("bash -c true; ls / | cat; true")), ignore)
	switch {
	case core.CodeOf(err) == core.BadRequest:
		return core.Errorf(core.BootFailed, "no command can start in the image: %v", err)
	case err == nil && exit.Code != 0:
		return core.Errorf(core.BootFailed,
			"the image has no /bin/sh, or sh on its PATH, that runs on x86-64; "+
				"choose one that has, such as a -slim, -alpine or :debug tag")
	}
	return err
}

func asStarter(b core.Build, script string) core.Command {
	command := core.Shell(script)
	command.User, command.Dir = b.Product.StartAs.User, b.Product.StartAs.Dir
	command.Layout = b.Product.Defaults.Layout
	return command
}

// StartName is the name of the process that runs a template's start command.
const StartName = "start"

// StartProcess is the process that a build's sandboxes begin with, if it has a start command.
func StartProcess(b core.Build) []core.Process {
	if b.Product.StartCmd == "" {
		return nil
	}
	return []core.Process{{
		ID: b.ID, Name: StartName, Command: asStarter(b, b.Product.StartCmd),
		Restart: core.RestartOnFailure, Status: core.ProcessRunning, CreatedAt: time.Now(),
	}}
}

// Start leaves a build's start command running in a guest, and waits until its ready check passes.
func Start(ctx context.Context, g *guest.Client, b core.Build, log Log) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	for _, p := range StartProcess(b) {
		log.Say("Starting %s", firstLine(b.Product.StartCmd))
		command := guest.NewDurable(p.CommandID(), p.Command, 0)
		if err := g.Start(ctx, command); err != nil {
			return err
		}
		read := make(chan struct{})
		defer func() {
			fail(nil)
			<-read
		}()
		go func() {
			defer close(read)
			exit, err := g.Run(ctx, command, log.Output)
			if err != nil {
				return
			}
			if exit.Code != 0 {
				fail(core.Errorf(core.StartFailed, "the start command exited with code %d", exit.Code))
				return
			}
			log.Say("The start command has ended, and what it left in the background with it. " +
				"Keep a server in the foreground.")
		}()
		// With no check to wait for, a start command that cannot run at all gets a moment to show it.
		if b.Product.ReadyCmd == "" {
			select {
			case <-read:
			case <-time.After(readyInterval):
			}
		}
	}
	if b.Product.ReadyCmd == "" {
		return context.Cause(ctx)
	}
	log.Say("Waiting until this succeeds: %s", firstLine(b.Product.ReadyCmd))
	return awaitReady(ctx, g, asStarter(b, b.Product.ReadyCmd), log)
}

func awaitReady(ctx context.Context, g *guest.Client, check core.Command, log Log) error {
	tooLate := core.Errorf(core.ReadyFailed, "the ready command did not exit with 0 within %v", readyLimit)
	ctx, cancel := context.WithTimeoutCause(ctx, readyLimit, tooLate)
	defer cancel()
	for {
		exit, err := g.Run(ctx, guest.NewCommand(check), log.Output)
		if err != nil || exit.Code == 0 {
			return cmp.Or(context.Cause(ctx), err)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(readyInterval):
		}
	}
}
