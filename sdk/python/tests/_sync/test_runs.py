# Generated from _async/test_runs.py by `make -C sdk/python generate`. Do not edit.
import json

from harness import gate, raises


def test_a_prompt_has_events_and_a_result(box):
    usage = json.dumps({"type": "usage", "usage": {"input_tokens": 7, "cost_usd": 0.25}})
    events = []
    result = box.run(prompt=f"echo $EMBERBOX_MODEL; echo '{usage}'", model="m1", on_output=events.append)
    assert (result.message, result.exit_code, result.cost_usd, result.usage["input_tokens"]) == ("m1", 0, 0.25, 7)
    assert [event.type for event in events] == ["text", "usage", "end"]
    run = box.runs.get()
    assert run.id == result.id == (box.runs.list(limit=1))[0].id
    assert [event.type for event in run.events(events[0].next_offset)] == ["usage", "end"]


def test_a_run_that_fails_raises(box):
    with raises("agent_failed") as caught:
        box.run(prompt="exit 3")
    assert (caught.value.run["status"], caught.value.run["exit_code"]) == ("failed", 3)


def test_with_cancels_a_run_which_can_be_taken_up(box, name):
    with box.start(prompt=gate(name)) as run:
        assert (run.refresh())["status"] == "running"
    with raises("cancelled"):
        run.wait()
    box.files.write(name, "")
    with run.resume() as again:
        assert again.id != run.id
        assert (again.wait()).exit_code == 0
