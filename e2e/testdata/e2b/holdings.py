"""Prints what a program holds of a sandbox that takes no public traffic, and waits for the end of its stdin."""

import json
import os
import sys

import httpx
from e2b import Sandbox

with Sandbox.create(network={"allow_public_traffic": False}) as sandbox:
    # Nothing listens there, so a visitor who is let in gets 502.
    url = f"https://{sandbox.get_host(8000)}"
    assert httpx.get(url, timeout=170).status_code == 403
    assert httpx.get(url, headers={"E2B-Traffic-Access-Token": sandbox.traffic_access_token}, timeout=170).status_code == 502
    held = {
        "id": sandbox.sandbox_id,
        "key": os.environ["E2B_API_KEY"],
        "token": sandbox._envd_access_token,
        "trafficToken": sandbox.traffic_access_token,
    }
    print(json.dumps(held), flush=True)
    sys.stdin.read()
