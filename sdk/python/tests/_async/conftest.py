import pytest

from emberbox.aio import Emberbox


@pytest.fixture(autouse=True)
def event_loop_if_needed(anyio_backend):
    """Has AnyIO's plugin run the tests and fixtures that are coroutines."""


@pytest.fixture
async def client(server):
    async with Emberbox() as client:
        yield client


@pytest.fixture
async def box(client, shared):
    return await client.sandboxes.get(shared.id)


@pytest.fixture
async def far(relay):
    """A client whose calls go through the relay."""
    async with Emberbox(url=relay.url, keep_alive=False, max_retries=2) as client:
        yield client


@pytest.fixture
async def far_box(far, shared):
    return await far.sandboxes.get(shared.id)
