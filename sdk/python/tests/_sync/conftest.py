# Generated from _async/conftest.py by `make -C sdk/python generate`. Do not edit.
import pytest

from emberbox import Emberbox


@pytest.fixture(autouse=True)
def event_loop_if_needed(anyio_backend):
    """Has AnyIO's plugin run the tests and fixtures that are coroutines."""


@pytest.fixture
def client(server):
    with Emberbox() as client:
        yield client


@pytest.fixture
def box(client, shared):
    return client.sandboxes.get(shared.id)


@pytest.fixture
def far(relay):
    """A client whose calls go through the relay."""
    with Emberbox(url=relay.url, keep_alive=False, max_retries=2) as client:
        yield client


@pytest.fixture
def far_box(far, shared):
    return far.sandboxes.get(shared.id)
