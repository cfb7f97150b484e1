"""What differs between the two halves, such as cancellation, and a restart of the server, which they sit through together."""

import asyncio
import signal
import subprocess
import sys

import anyio
import pytest

from emberbox import aio
from harness import SMALL, eventually, gate, operate

pytestmark = pytest.mark.anyio


@pytest.fixture
async def box(shared):
    return await aio.connect_sandbox(shared.id)


async def test_an_async_file_is_content(box, name, tmp_path):
    (tmp_path / "local").write_text("one\ntwo\n")
    async with await anyio.open_file(tmp_path / "local", "rb") as file:
        await box.files.write(name, file)
    assert await box.files.read(name) == b"one\ntwo\n"


async def test_a_fork_that_is_not_awaited_is_made_once(relay, shared):
    async with aio.Emberbox(url=relay.url, keep_alive=False) as client:
        branch = (await client.sandboxes.get(shared.id)).fork()
        *results, made = await asyncio.gather(branch.run("printf a"), branch.run(prompt="echo b"), branch)
        assert await asyncio.gather(branch) == [made]
        async with branch as copy:
            assert (results[0].stdout, results[1].message, copy.info["parent_id"]) == ("a", "b", shared.id)
    assert relay.count("POST .*/fork ") == 1


async def test_cancelling_a_task_stops_its_command_or_prompt(box):
    begun = asyncio.Queue()
    line = "echo begun; sleep 1000"
    tasks = [asyncio.create_task(work) for work in (box.run(line, on_output=begun.put), box.run(prompt=line, on_output=begun.put))]
    for _ in tasks:
        await begun.get()
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    assert all(task.cancelled() for task in tasks)
    assert (await box.processes.list())[-1].info["exit_code"] == 137
    assert (await box.runs.get()).info["status"] == "cancelled"


async def test_cancelling_a_wait_leaves_what_was_started(box):
    async with box.start("sleep 1000") as process:
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(process.wait(), 0.1)
        assert (await process.refresh())["status"] == "running"


async def test_a_cancelled_scope_still_deletes_its_sandbox(server):
    with anyio.CancelScope() as scope:
        async with await asyncio.create_task(aio.create_sandbox(size=SMALL)) as box:
            await box.run("echo begun; sleep 1000", on_output=lambda piece: scope.cancel())
    assert scope.cancelled_caught
    assert box.id not in [each.id for each in server.sandboxes.list()]


def test_ctrl_c_stops_the_command(shared):
    program = """
import emberbox, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
emberbox.connect_sandbox(sys.argv[1]).run("echo begun; sleep 1000", on_output=lambda piece: print(piece.text, end="", flush=True))
"""
    with subprocess.Popen([sys.executable, "-c", program, shared.id], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        assert child.stdout.readline() == b"begun\n"
        child.send_signal(signal.SIGINT)
        assert child.stderr.read().endswith(b"KeyboardInterrupt\n")
    assert shared.processes.list()[-1].info["exit_code"] == 137


@pytest.mark.parametrize("how", ["kill", pytest.param("stop", marks=pytest.mark.slow)])
async def test_waits_go_on_across_a_restart_of_the_server(shared, box, name, how):
    line = f"i=0; until test -e {name}; do echo $((i += 1)); sleep 0.1; done; echo last $i"
    heard = [], [], []
    waits = asyncio.gather(
        asyncio.to_thread(shared.run, line, on_output=heard[0].append),
        box.run(line, on_output=heard[1].append),
        box.run(prompt=line, on_output=heard[2].append),
    )
    await asyncio.to_thread(eventually, lambda: all(heard))
    await asyncio.to_thread(operate, how)
    await asyncio.to_thread(operate, "start")
    await box.files.write(name, "")
    first, second, _ = await waits
    for lines in first.stdout.splitlines(), second.stdout.splitlines(), [event.text for event in heard[2][:-1]]:
        assert lines == [*map(str, range(1, len(lines))), f"last {len(lines) - 1}"]


@pytest.mark.slow
async def test_a_wait_goes_on_across_a_pause(box, name):
    process = await box.start(f"echo before; {gate(name)}; echo after")
    wait = asyncio.create_task(process.wait())
    await box.pause()
    await box.files.write(name, "")
    assert (await wait).stdout == "before\nafter\n"
