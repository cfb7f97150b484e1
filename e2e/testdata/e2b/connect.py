"""Makes a sandbox, finds it again, and kills it."""

from e2b import Sandbox

with Sandbox.create() as sandbox:
    assert Sandbox.connect(sandbox.sandbox_id).is_running()
    print(sandbox.sandbox_domain)
