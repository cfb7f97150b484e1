# Generated from _async/test_endpoints.py by `make -C sdk/python generate`. Do not edit.
from emberbox import Emberbox


def test_a_secret_names_its_model_endpoint(client: Emberbox, name: str) -> None:
    secret = client.secrets.create(name, endpoint={"url": "http://gpu.test:8000/v1", "no_key": True})
    client.secrets.delete(name)
    assert secret["endpoint"] == {"type": "gateway", "url": "http://gpu.test:8000", "no_key": True}
