from harness import raises


async def test_a_webhook_is_added_tested_sent_an_event_again_and_removed(client):
    added = await client.webhooks.create("from Python", "https://good.test/python", events="team.webhook_created")
    assert added["secret"].startswith("whsec_") and added["events"] == ["team.webhook_created"]
    tested = await client.webhooks.test("from Python")
    assert (tested["status"], tested["response_status"]) == ("delivered", 200)
    assert (await client.webhooks.get(added["id"]))["latest_delivery"] == tested
    assert "https://good.test" in [each["origin"] for each in await client.webhooks.list()]

    (first,) = await client.webhooks.deliveries("from Python", offset=1)
    assert first["event"]["metadata"]["name"] == "from Python"
    assert (await client.webhooks.resend("from Python", first["id"]))["status"] == "delivered"
    assert await client.webhooks.deliveries("from Python", status="failed") == []

    await client.webhooks.delete("from Python")
    with raises("not_found"):
        await client.webhooks.get(added["id"])
