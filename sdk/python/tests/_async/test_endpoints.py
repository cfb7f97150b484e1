from emberbox.aio import Emberbox


async def test_a_secret_names_its_model_endpoint(client: Emberbox, name: str) -> None:
    secret = await client.secrets.create(name, endpoint={"url": "http://gpu.test:8000/v1", "no_key": True})
    await client.secrets.delete(name)
    assert secret["endpoint"] == {"type": "gateway", "url": "http://gpu.test:8000", "no_key": True}
