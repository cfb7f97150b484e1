"""Runs commands and terminals in a sandbox of the template that is named, or else of the SDK's default."""

import sys
from collections.abc import Callable

from e2b import (
    CommandExitException,
    InvalidArgumentException,
    NotFoundException,
    PtySize,
    Sandbox,
    TimeoutException,
)


def failure(kind: type[Exception], call: Callable[[], object]) -> Exception:
    try:
        call()
    except kind as error:
        return error
    raise AssertionError(f"there was no {kind.__name__}")


def check_login(sandbox: Sandbox) -> None:
    script = "echo $USER $HOME $PWD $(sudo -n whoami) $OURS $OWN; test -s $SSL_CERT_FILE; command -v sudo useradd"
    said = sandbox.commands.run(script, envs={"OWN": "é"}).stdout
    assert said == "user /home/user /home/user root sandbox é\n/usr/bin/sudo\n/usr/sbin/useradd\n", said
    assert sandbox.commands.run("whoami", user="root").stdout == "root\n"
    failure(InvalidArgumentException, lambda: sandbox.commands.run("true", cwd="/missing"))


def check_ends(sandbox: Sandbox) -> None:
    exited = failure(CommandExitException, lambda: sandbox.commands.run("echo bad >&2; exit 3"))
    assert isinstance(exited, CommandExitException)
    assert (exited.exit_code, exited.stderr) == (3, "bad\n"), exited
    failure(TimeoutException, lambda: sandbox.commands.run("sleep 600", timeout=1))
    failure(NotFoundException, lambda: sandbox.commands.connect(999999))
    assert not sandbox.commands.kill(999999)


def check_background(sandbox: Sandbox) -> None:
    started = sandbox.commands.run("head -n 1", background=True, stdin=True, timeout=0)
    started.disconnect()
    listed = next(process for process in sandbox.commands.list() if process.pid == started.pid)
    assert listed.args == ["-l", "-c", "head -n 1"], listed
    again = sandbox.commands.connect(started.pid)
    sandbox.commands.send_stdin(started.pid, "hello\n")
    assert again.wait().stdout == "hello\n"

    doomed = sandbox.commands.run("sleep 600", background=True)
    assert doomed.kill()
    assert "signal: killed" in str(vars(failure(CommandExitException, doomed.wait)))


def check_terminal(sandbox: Sandbox) -> None:
    terminal = sandbox.pty.create(PtySize(rows=24, cols=80))
    sandbox.pty.resize(terminal.pid, PtySize(rows=30, cols=100))
    sandbox.pty.send_stdin(terminal.pid, b"stty size; exit\n")
    screen = bytearray()
    terminal.wait(on_pty=screen.extend)
    assert b"30 100" in screen, screen


def check_kill(sandbox: Sandbox) -> None:
    waiting = sandbox.commands.run("sleep 600", background=True)
    sandbox.kill()
    assert "was killed" in str(failure(TimeoutException, waiting.wait))
    assert not sandbox.is_running()
    assert "was not found" in str(failure(TimeoutException, lambda: sandbox.commands.run("true")))


with Sandbox.create(*sys.argv[1:], envs={"OURS": "sandbox"}) as made:
    for check in check_login, check_ends, check_background, check_terminal, check_kill:
        check(made)
