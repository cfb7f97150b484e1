"""Takes sandboxes through pauses, forks, snapshots and timeouts, and visits their ports."""

import os
import sys
import time
import uuid
from functools import partial

import httpx
from e2b import Sandbox, SandboxQuery, SandboxState

LABELS = {"run": f"{uuid.uuid4()} & more"}
REBOOT = "--reboot" in sys.argv
BOOT_ID = "cat /proc/sys/kernel/random/boot_id"
SHOW_HOST = """from http.server import *
class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{self.headers['Host']} {self.headers['E2B-Traffic-Access-Token']}".encode())
HTTPServer(("127.0.0.1", 8000), Page).serve_forever()"""
# An emulated CPU may take longer than the SDK waits by default.
create = partial(Sandbox.create, request_timeout=600)


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def states():
    return {info.sandbox_id: info.state for info in Sandbox.list(SandboxQuery(metadata=LABELS)).next_items()}


def visit(sandbox, token=None):
    headers = {"E2B-Traffic-Access-Token": token} if token else {}
    return httpx.get(f"https://{sandbox.get_host(8000)}", headers=headers, timeout=120)


def a_timeout_kills_only_if_it_was_chosen():
    with create(metadata=LABELS) as sandbox:
        assert sandbox.get_info().lifecycle["on_timeout"] == "pause"
        assert states() == {sandbox.sandbox_id: SandboxState.RUNNING}
        booted = sandbox.commands.run(BOOT_ID).stdout
        assert sandbox.pause(keep_memory=not REBOOT)
        assert not sandbox.pause()
        assert (sandbox.connect().commands.run(BOOT_ID).stdout != booted) == REBOOT
        eventually(sandbox.get_metrics)
        sandbox.set_timeout(1)
        eventually(lambda: not states())


def a_private_app_wakes_and_forks():
    network = {"allow_public_traffic": False, "mask_request_host": "app.test:${PORT}"}
    with create(metadata=LABELS, network=network, lifecycle={"on_timeout": "pause", "auto_resume": True}) as app:
        app.commands.run('python3 -c "$PAGE"', envs={"PAGE": SHOW_HOST}, background=True, timeout=0)
        eventually(lambda: visit(app, app.traffic_access_token).status_code == 200)
        app.set_timeout(1)
        eventually(lambda: states() == {app.sandbox_id: SandboxState.PAUSED})
        assert visit(app).status_code == 403
        assert visit(app, app.traffic_access_token).text == "app.test:8000 None"

        if hasattr(app, "fork"):
            with app.fork()[0] as fork:
                assert visit(fork, app.traffic_access_token).status_code == 403
                assert visit(fork, fork.traffic_access_token).status_code == 200

        snapshot = app.create_snapshot()
        with create(snapshot.snapshot_id) as public:
            assert visit(public).text == "localhost:8000 None"
        with create(api_key=os.environ["RESTRICTED_KEY"]) as forced:
            assert forced.traffic_access_token
            assert visit(forced).status_code == 403
        assert Sandbox.delete_snapshot(snapshot.snapshot_id)


a_timeout_kills_only_if_it_was_chosen()
a_private_app_wakes_and_forks()
print("done")
