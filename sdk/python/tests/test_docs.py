"""Runs the manual's examples. One that makes its own client is a program, and any other gets `box` and `client`. A comment on a `print` is what it prints."""

import os
import re

import pytest

from harness import SDK, python

MANUAL = (SDK / "../../docs/reference/python.md").read_text("utf-8")
PRELUDE = "import emberbox, sys; client = emberbox.Emberbox(keep_alive=False); box = client.sandboxes.connect(sys.argv[1])\n"


def examples():
    for found in re.finditer(r"^(?:<!-- test: (\w+) -->\n)?```python\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL):
        line = MANUAL.count("\n", 0, found.start()) + 1
        yield pytest.param(found[2], id=f"line {line}", marks=[getattr(pytest.mark, found[1])] if found[1] else [])


@pytest.mark.parametrize("code", list(examples()))
def test_example(code, server, request, tmp_path):
    standalone = re.search(r"\b(create_sandbox|Emberbox)\(", code)
    args = ["-c", code] if standalone else ["-c", PRELUDE + code, request.getfixturevalue("shared").id]
    keys = dict.fromkeys(["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GITHUB_TOKEN", "STRIPE_API_KEY", "AWS_SECRET_KEY"], os.environ["TEST_MODEL_KEY"])
    printed = python(*args, cwd=tmp_path, env=os.environ | keys)
    promised = re.findall(r"print\(.*\)  # (.*)", code)
    assert promised and re.search(".*".join(map(re.escape, promised)), printed, re.DOTALL), printed


def test_the_quickstart_is_in_the_manual():
    assert f"```python\n{(SDK / 'examples/quickstart.py').read_text('utf-8')}```" in MANUAL
