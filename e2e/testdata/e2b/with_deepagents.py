"""An agent of LangChain's deepagents, whose back end is a sandbox of E2B's. Its argument is the prompt."""

import sys

from deepagents import create_deep_agent
from e2b import Sandbox
from langchain_e2b import E2BSandbox
from langchain_openai import ChatOpenAI

with Sandbox.create() as sandbox:
    backend = E2BSandbox(sandbox=sandbox)
    # The agent's file tools make these calls.
    assert backend.write("/home/user/notes.txt", "six times eight").error is None
    assert backend.edit("/home/user/notes.txt", "eight", "seven").error is None
    assert [match["path"] for match in backend.grep("seven", "/home/user").matches] == ["/home/user/notes.txt"]
    assert backend.download_files(["/home/user/absent"])[0].error == "file_not_found"

    agent = create_deep_agent(model=ChatOpenAI(model="gpt-5", use_responses_api=True, streaming=True), backend=backend)
    print(agent.invoke({"messages": [{"role": "user", "content": sys.argv[1]}]})["messages"][-1].text)
