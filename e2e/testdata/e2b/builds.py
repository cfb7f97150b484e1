"""Builds templates from files, tags them, and starts sandboxes from them. An argument names an image to build from."""

import sys
import tempfile
import uuid
from pathlib import Path

from e2b import BuildException, Sandbox, Template, wait_for_file

NAME = f"e2b-{uuid.uuid4().hex[:8]}"
LOOK = "echo $(hello) $(stat -c %u:%g /usr/local/bin/hello) $(cat /made version) $(stat -c %U:%n texts/* texts/*/*) /tmp/u?"
context = Path(tempfile.mkdtemp())
(context / "src/deep").mkdir(parents=True)
(context / "src/deep/a.txt").write_text("a")
(context / "src/b.log").write_text("b")
(context / "hello.sh").write_text("#!/bin/sh\necho $GREETING")


def build(name, last_step, **options):
    start = Template(file_context_path=context)
    template = (
        (start.from_image(sys.argv[1]) if sys.argv[1:] else start.from_base_image())
        .copy("hello.sh", "/usr/local/bin/hello", user="7:8", mode=0o755)
        .copy("src/**/*.txt", "texts/")
        .set_envs({"GREETING": "hi"})
        .run_cmd("[[ -w / ]] && echo by $(id -un) >/made", user="root")
        .run_cmd(last_step)
        .set_start_cmd("touch /tmp/up; sleep 9999", wait_for_file("/tmp/up"))
    )
    log = []
    info = Template.build(template, name, cpu_count=1, memory_mb=256, on_build_logs=log.append, **options)
    return info, "\n".join(entry.message for entry in log)


def look(template):
    with Sandbox.create(template, request_timeout=600) as sandbox:
        assert sandbox.get_info().template_id == NAME
        return sandbox.commands.run(LOOK).stdout


assert not Template.exists(NAME)
first, log = build(f"{NAME}:v1", "echo one | tee version", tags=["default"])
assert "\none\n" in log, log
assert Template.exists(NAME)
assert {tag.tag: str(tag.build_id) for tag in Template.get_tags(NAME)}["v1"] == first.build_id
assert look(NAME) == "hi 7:8 by root one user:texts/deep user:texts/deep/a.txt /tmp/up\n", look(NAME)

try:
    build(f"{NAME}:v1", "exit 7")
    raise AssertionError("the build succeeded")
except BuildException as failure:
    assert "7" in str(failure), failure

_, log = build(f"{NAME}:v1", "echo two >version")
assert "(cached)" in log and "already cached" in log, log
assert " one " in look(NAME)
Template.assign_tags(f"{NAME}:v1", "default", request_timeout=600)
assert " two " in look(NAME)

Template.remove_tags(NAME, "v1")
assert [tag.tag for tag in Template.get_tags(NAME)] == ["default"]
assert Sandbox.delete_snapshot(NAME)  # Every release of the SDK has this name for deleting a template.
assert not Template.exists(NAME)
print("done")
