import inspect
import json
import os
import pickle
import random
import traceback
from urllib.parse import unquote

import pytest

from emberbox import Emberbox, SandboxError, _options, aio, connect_sandbox
from harness import raises


@pytest.fixture
def saved(server, monkeypatch, tmp_path):
    """The CLI's config file, with nothing in the environment."""
    path = tmp_path / "emberbox/config.json"
    path.parent.mkdir()
    path.write_text(json.dumps({"url": os.environ["EMBERBOX_URL"], "api_key": os.environ["EMBERBOX_API_KEY"]}))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.delenv("EMBERBOX_URL")
    monkeypatch.delenv("EMBERBOX_API_KEY")
    return path


def works(**settings):
    return Emberbox(keep_alive=False, **settings).native.request("GET", "/teams")


def test_arguments_beat_the_environment_which_beats_the_file(saved, monkeypatch):
    url, key = json.loads(saved.read_text()).values()
    assert works()
    monkeypatch.setenv("EMBERBOX_API_KEY", "wrong")
    with raises("unauthorized"):
        works()
    assert works(url=f" {url.upper()}/\r\n", api_key=f"{key}\r\n")


def test_the_saved_key_goes_to_no_other_server(saved, relay):
    with raises("invalid_argument", f"no API key for {relay.url}"):
        works(url=relay.url)
    assert relay.requests == []


def test_a_damaged_file_is_named(saved):
    saved.write_text("[]")
    with raises("invalid_argument", str(saved)):
        works()


def test_a_proxy_is_not_asked_for_a_local_server(saved, relay, monkeypatch):
    monkeypatch.setenv("http_proxy", relay.url)
    assert works() and relay.requests == []


@pytest.mark.parametrize("settings", [{"url": "hunter2"}, {"url": "http://me:hunter2@127.0.0.1"}, {"api_key": "hunter2\nx"}])
def test_a_misplaced_secret_is_not_quoted(server, settings):
    with raises("invalid_argument") as caught:
        works(**settings)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_an_error_crosses_processes_and_prints_no_escapes():
    error = pickle.loads(pickle.dumps(SandboxError("agent_failed", "a\x1b[2J\nb", status=409)))
    assert (error.code, error.status, str(error)) == ("agent_failed", 409, "agent_failed: a\\x1b[2J\nb")


@pytest.mark.parametrize("function", [connect_sandbox, aio.connect_sandbox])
def test_the_top_level_functions_describe_themselves(function):
    assert (function.__name__, list(inspect.signature(function).parameters)) == ("connect_sandbox", ["id"])


def test_named_sizes_and_an_empty_allow_list():
    assert _options.figures(" Medium") == {"vcpu": 2, "memory_mib": 2048, "disk_mib": 8192}
    assert _options.rules([], None) == _options.rules(None, "None") == {"deny_out": ["0.0.0.0/0"]}


def test_any_name_stays_one_segment_of_a_route():
    chance = random.Random(4)
    for _ in range(2000):
        name = "a" + "".join(chance.choices("/\\?#%.;& \n\0é😀2F", k=chance.randrange(8))) + "."
        _, segment = _options.route(name).split("/")
        assert unquote(segment) == name and not set(segment) & set("?# \n")
