import hashlib
import io
import random
import signal
from contextlib import aclosing
from datetime import timedelta

import pytest

from harness import gate, python, raises


async def test_a_command_that_fails_is_a_result(box):
    result = await box.run('pwd; id -un; echo "$A"; cat; echo why >&2; exit 3', cwd="..", env={"A": "a b"}, user="root")
    assert (result.exit_code, result.stdout, result.stderr, result.timed_out, result.truncated) == (3, "/\nroot\na b\n", "why\n", False, False)


async def test_a_list_meets_no_shell(box):
    assert (await box.run(["echo", "$HOME; `id`"])).stdout == "$HOME; `id`\n"
    assert (await box.run(["echo $HOME"])).exit_code == 127


async def test_output_keeps_its_bytes(box):
    data = "é\x85\u2028\r\n\ndata: x\0".encode() + b"\xff"
    result = await box.run("cat", stdin=data)
    assert (result.stdout_bytes, result.stdout) == (data, data.decode(errors="replace"))


async def test_a_large_stdin_goes_in_few_writes(far_box, relay):
    data = random.Random(1).randbytes(1_200_000)
    assert (await far_box.run("md5sum", stdin=io.BytesIO(data))).stdout.split()[0] == hashlib.md5(data).hexdigest()
    assert relay.count("POST .*/stdin ") == 3


async def test_a_command_need_not_read_all_its_input(box):
    assert (await box.run("head -n1", stdin=iter(lambda: "y\n" * 1000, None))).stdout == "y\n"


@pytest.mark.slow
async def test_stdin_waits_for_a_reader_that_is_late(box):
    # The server gives up on a full stdin after 10 s.
    assert (await box.run("sleep 15; wc -c", stdin=bytes(3 << 20))).stdout == f"{3 << 20}\n"


async def test_a_conversation_with_a_process(box, name):
    async with box.start('while read line; do echo "got $line"; done', name=name, stdin=True) as process, aclosing(process.logs()) as output:
        await process.write("one\n")
        first = await anext(output)
        assert (first.stream, first.text) == ("stdout", "got one\n")
        assert [piece.text async for piece in process.logs(-4, follow=False)] == ["one\n"]
        with raises("conflict", name):
            await box.start("true", name=name)
        await process.write(b"two\n")
        await process.close_stdin()
        assert (await process.wait()).stdout == "got one\ngot two\n"
        assert [piece.text async for piece in process.logs(first.next_offset)] == ["got two\n"]
        with raises("conflict"):
            await process.write("three\n")
    assert name in [each.name for each in await box.processes.list()]
    await process.remove()
    with raises("not_found", name):
        await box.attach(name)


async def test_a_timeout_rounds_up(box):
    result = await box.run("sleep 1000", timeout=timedelta(milliseconds=1))
    assert (result.exit_code, result.timed_out) == (124, True)


async def test_signals_and_with_end_a_process(box):
    process = await box.start(["sleep", "1000"])
    await process.kill(signal.SIGHUP)
    assert (await process.wait()).exit_code == 129
    async with box.start("sleep 1000") as process:
        assert (await process.refresh())["status"] == "running"
    assert (await process.refresh())["exit_code"] == 137


async def test_a_wait_that_is_given_up_stops_the_command(box):
    with pytest.raises(ZeroDivisionError):
        await box.run("echo begun; sleep 1000", on_output=lambda piece: 1 / 0)
    assert (await box.processes.list())[-1].info["exit_code"] == 137
    with raises("not_found"):
        await box.run("echo begun; sleep 1000", on_output=lambda piece: box.processes.get("nobody"))
    assert (await box.processes.list())[-1].info["exit_code"] == 137


async def test_what_another_program_started_can_be_attached(box, name):
    program = "import emberbox, sys; box = emberbox.connect_sandbox(sys.argv[1]); print(box.start(sys.argv[2]).id, box.start(prompt=sys.argv[2]).id)"
    ids = python("-c", program, box.id, f"echo before; {gate(name)}; echo after").split()
    process, run = [await box.attach(id) for id in ids]
    assert process.info["status"] == run.info["status"] == "running"
    await box.files.write(name, "")
    assert (await process.wait()).stdout == "before\nafter\n"
    assert (await run.wait()).message == "before\nafter"


async def test_a_named_terminal_outlasts_its_connection(box, name):
    async with box.terminal(name) as terminal:
        await terminal.resize(100, 30)
        await terminal.write("KEPT=$(stty size); echo $((6 * 7))nd\n")
        screen = b""
        while b"42nd" not in screen:
            data = await terminal.read()
            assert data, screen
            screen += data
    async with box.terminal(name) as terminal:
        await terminal.write('echo "<$KEPT>"; exit 7\n')
        assert b"<30 100>" in b"".join([data async for data in terminal])
    assert terminal.exit_code == 7
    with raises("bad_request", "cols"):
        await box.terminal(cols=-1)
