"""Uses every kind of host that E2B's SDK talks to: the API, a sandbox's daemon, a signed URL and a port."""

import asyncio
import time

import httpx
from e2b import AsyncSandbox, Sandbox

PATIENCE = 170


def await_page(url: str) -> httpx.Response:
    deadline = time.monotonic() + PATIENCE
    while (page := httpx.get(url, timeout=PATIENCE)).status_code == 502:
        assert time.monotonic() < deadline, page.text
        time.sleep(0.2)
    return page


async def read_again(sandbox_id: str) -> str:
    again = await AsyncSandbox.connect(sandbox_id)
    return await again.files.read("page.txt")


with Sandbox.create(envs={"WORD": "toured"}) as sandbox:
    sandbox.commands.run("python3 -m http.server 8000", background=True, timeout=0)
    sandbox.commands.run("printf $WORD > page.txt", timeout=PATIENCE)
    assert asyncio.run(read_again(sandbox.sandbox_id)) == "toured"

    httpx.post(sandbox.upload_url("sent.txt"), files={"file": b"sent"}, timeout=PATIENCE).raise_for_status()
    signed = sandbox.download_url("sent.txt", use_signature_expiration=600)
    assert httpx.get(signed, timeout=PATIENCE).text == "sent"
    assert httpx.get(signed.replace("sent.txt", "page.txt"), timeout=PATIENCE).status_code == 401

    print(await_page(f"https://{sandbox.get_host(8000)}/page.txt").text)
