# Generated from _async/test_webhooks.py by `make -C sdk/python generate`. Do not edit.
from harness import raises


def test_a_webhook_is_added_tested_sent_an_event_again_and_removed(client):
    added = client.webhooks.create("from Python", "https://good.test/python", events="team.webhook_created")
    assert added["secret"].startswith("whsec_") and added["events"] == ["team.webhook_created"]
    tested = client.webhooks.test("from Python")
    assert (tested["status"], tested["response_status"]) == ("delivered", 200)
    assert (client.webhooks.get(added["id"]))["latest_delivery"] == tested
    assert "https://good.test" in [each["origin"] for each in client.webhooks.list()]

    (first,) = client.webhooks.deliveries("from Python", offset=1)
    assert first["event"]["metadata"]["name"] == "from Python"
    assert (client.webhooks.resend("from Python", first["id"]))["status"] == "delivered"
    assert client.webhooks.deliveries("from Python", status="failed") == []

    client.webhooks.delete("from Python")
    with raises("not_found"):
        client.webhooks.get(added["id"])
