"""What the description of a build becomes on the wire."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import aclosing
from typing import Any, Literal, Protocol, TypedDict

from .. import wire
from .._copy.context import Context, Source, digest_of, in_mib, pack_again
from .._copy.exclude import Exclusions
from .._copy.plan import Plan
from .._errors import invalid
from .._options import given, pairs, route
from ._runtime import blocking, tell
from .api import Api, ignoring
from .content import from_blocking

_SOURCES = ("image", "template", "from_snapshot", "dockerfile", "dockerfile_text", "devcontainer")


class HasId(Protocol):
    id: str


class Recipe(TypedDict, total=False):
    """What to build. It starts from one of the first six, or from what `context` has, or else from the base template."""

    image: str | None
    template: str | None
    from_snapshot: HasId | str | None
    """A snapshot, or its id or name. The build gets its files, but not its processes."""
    dockerfile: str | os.PathLike[str] | None
    """The path of a Dockerfile, from the top of `context`."""
    dockerfile_text: str | None
    devcontainer: str | os.PathLike[str] | bool | None
    """The path of a devcontainer.json, from the top of `context`. With True it is looked for, even if there is a Dockerfile."""
    context: str | os.PathLike[str] | None
    """The local directory whose files the build may copy. If nothing else says what to start from, its Dockerfile or else its dev container does."""
    target: str | None
    """The Dockerfile's stage to build. The default is the last."""
    build_args: Mapping[str, str | None] | None
    """Values for the Dockerfile's `ARG`."""
    steps: Sequence[str | wire.Step]
    """A string is a script. `{"copy": {"from": ..., "to": ...}}` copies from `context`."""
    agent: wire.AgentSpec | None
    start_command: str | None
    """Left running in every sandbox."""
    use_entrypoint: bool
    """Makes the image's `ENTRYPOINT` and `CMD` the start command."""
    ready_command: str | None
    """Tried until it exits with 0, before the snapshot is taken."""
    layout: Literal["standard", "superserve"] | None
    """Where steps and commands start, and which home root has."""
    ports: Sequence[int] | None
    """Published in every sandbox."""
    secret_bindings: Mapping[str, str] | None
    """Names in the vault, by variable. Only the build can use them."""
    exclude: Sequence[str]
    """More for `context` to leave out, written as for `files.upload_dir`."""
    all: bool
    """Gives a dev container what git ignores too."""
    allow_secrets: bool
    """Uploads a `.env` or a `.git/config` even if it holds a key."""


async def build_spec(api: Api, recipe: Recipe, on_upload: Callable[[str], object] | None) -> dict[str, Any]:
    """A recipe's spec, once the server has its context."""
    if not isinstance(recipe, Mapping):
        raise invalid(f"build must be a dict, such as {{'context': '.'}}; it is {recipe!r}")
    if unknown := recipe.keys() - Recipe.__optional_keys__:
        raise invalid(f"a recipe takes {', '.join(sorted(Recipe.__optional_keys__))}; not {', '.join(sorted(unknown))}")
    try:
        spec, plan = await blocking(prepare, recipe)
        return spec | {"context": await _upload(api, plan, on_upload)} if plan else spec
    except OSError as error:
        raise invalid(f"the context could not be read: {error}") from error


def prepare(recipe: Recipe) -> tuple[dict[str, Any], Plan | None]:
    """A recipe's spec, and what its context would hold. It blocks, and needs no server."""
    directory = recipe.get("context")
    context = None if directory is None else Context(directory)
    source = _choose_source(recipe, context)
    snapshot = recipe.get("from_snapshot")
    start = given(
        **{"from": recipe.get("image")},
        from_template=recipe.get("template"),
        from_snapshot=getattr(snapshot, "id", snapshot),
        dockerfile=_dockerfile(recipe, context, source),
        devcontainer=source.devcontainer,
    )
    written = recipe.get("steps") or ()
    steps: list[Any] = [{"run": step} if isinstance(step, str) else step for step in ([written] if isinstance(written, str) else written)]
    spec = given(
        **(start or {"from_template": "emberbox/base"}),
        steps=steps,
        agent=recipe.get("agent"),
        start_cmd=recipe.get("start_command"),
        use_entrypoint=recipe.get("use_entrypoint"),
        ready_cmd=recipe.get("ready_command"),
        layout=recipe.get("layout"),
        ports=recipe.get("ports"),
        secrets=pairs("secret_bindings", recipe.get("secret_bindings")),
    )
    copies = [step["copy"].get("from", "") for step in steps if isinstance(step, Mapping) and isinstance(step.get("copy"), Mapping)]
    if context is None:
        if copies:
            raise invalid("a copy step needs the directory that it copies from, as in context='.'")
        return spec, None
    if "dockerfile" in spec or "devcontainer" in spec:
        copies = ["."]
    if not copies:
        raise invalid("nothing copies from context; add a step such as {'copy': {'from': '.', 'to': '/workspace'}}")
    return spec, context.plan(source, copies, Exclusions(recipe.get("exclude", ())), recipe.get("all", False), recipe.get("allow_secrets", False))


def _choose_source(recipe: Recipe, context: Context | None) -> Source:
    named = [name for name in _SOURCES if recipe.get(name) not in (None, False)]
    dockerfile, devcontainer = recipe.get("dockerfile"), recipe.get("devcontainer")
    if len(named) > 1:
        raise invalid(f"a build starts from one thing; give only one of {' and '.join(named)}")
    if "\n" in str(dockerfile):
        raise invalid("dockerfile is a path; give its text as dockerfile_text")
    if context is None:
        if dockerfile is not None or devcontainer:
            raise invalid(f"{named[0]} is a file of the context; give that directory too, as in context='.'")
        return Source()
    if dockerfile is not None:
        return Source(dockerfile=context.locate("dockerfile", dockerfile))
    if devcontainer is True:
        return context.find_devcontainer()
    if devcontainer:
        return Source(devcontainer=context.locate("devcontainer", devcontainer))
    return Source() if named else context.find_source()


def _dockerfile(recipe: Recipe, context: Context | None, source: Source) -> dict[str, Any] | None:
    how = given(target=recipe.get("target"), args=pairs("build_args", recipe.get("build_args")))
    if context and source.dockerfile:
        return {**context.read_dockerfile(source.dockerfile), **how}
    if recipe.get("dockerfile_text") is not None:
        return {"text": recipe["dockerfile_text"], **how}
    if any(how.values()):
        raise invalid("target and build_args are for a Dockerfile; a dev container has them in its own file")
    return None


async def _upload(api: Api, plan: Plan, on_upload: Callable[[str], object] | None) -> str:
    """Uploads the archive of a plan, unless the server has it, and returns its digest."""
    digest = await blocking(digest_of, plan)
    with ignoring("not_found"):
        await api.call("GET", route("layers", digest))
        return digest
    await tell(on_upload, f"Uploading the context: {in_mib(sum(plan.sizes))}")
    async with aclosing(from_blocking(pack_again(plan, digest))) as archive:
        await api.call("PUT", route("layers", digest), content=archive)
    return digest
