"""Installs the package as its users do, outside the checkout. It needs the package registry, and no server."""

import os
import subprocess
import sys
import zipfile

import pytest

from harness import SDK

PROGRAM = """
import asyncio, http.server, importlib.resources, sys, threading
import emberbox, emberbox.aio

class Empty(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\\r\\n\\r\\n[]")

server = http.server.HTTPServer(("127.0.0.1", 0), Empty)
threading.Thread(target=server.serve_forever, daemon=True).start()
settings = {"url": f"http://127.0.0.1:{server.server_port}", "api_key": "key", "keep_alive": False}
assert emberbox.Emberbox(**settings).sandboxes.list() == asyncio.run(emberbox.aio.Emberbox(**settings).sandboxes.list()) == []
assert emberbox.__file__.startswith(sys.prefix)
assert importlib.resources.files("emberbox").joinpath("py.typed").is_file()
"""


def wheel(directory):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", directory, SDK], check=True)
    (path,) = directory.glob("*.whl")
    with zipfile.ZipFile(path) as archive:
        assert {name.split("/")[0].split("-")[0] for name in archive.namelist()} == {"emberbox"}
    return path


def git_url(directory):
    """It has what is committed."""
    return f"git+{SDK.parents[1].as_uri()}#subdirectory=sdk/python"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_it_installs_and_runs(source, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    python = os.fspath(tmp_path / "venv/bin/python")
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-compile", source(tmp_path)], check=True)
    subprocess.run([python, "-c", PROGRAM], cwd=tmp_path, check=True)
