"""An agent of the OpenAI Agents SDK, whose workspace is a sandbox of E2B's. Its argument is the prompt."""

import asyncio
import sys

from agents import RunConfig, Runner
from agents.extensions.sandbox import E2BSandboxClient, E2BSandboxClientOptions
from agents.sandbox import Manifest, SandboxAgent, SandboxRunConfig
from agents.sandbox.entries import File


async def main(prompt: str) -> None:
    agent = SandboxAgent(name="Helper", default_manifest=Manifest(entries={"notes.txt": File(content=b"six times seven")}))
    # The usual 5 and 10 seconds are short for an emulated CPU.
    options = E2BSandboxClientOptions(sandbox_type="e2b", timeouts={"keepalive_s": 170, "fast_op_s": 170})
    config = RunConfig(sandbox=SandboxRunConfig(client=E2BSandboxClient(), options=options), tracing_disabled=True)
    result = Runner.run_streamed(agent, prompt, run_config=config)
    async for _ in result.stream_events():
        pass
    print(result.final_output)


asyncio.run(main(sys.argv[1]))
