from contextlib import aclosing
from datetime import datetime, timedelta, timezone

from harness import raises

# It answers with the head of the request, and sets a cookie.
ECHO = r"""
use IO::Socket::INET;
$server = IO::Socket::INET->new(LocalPort => shift, Listen => 9, ReuseAddr => 1);
$/ = "\r\n\r\n";
while ($c = $server->accept) { print $c "HTTP/1.0 200 OK\r\nSet-Cookie: a=b\r\n\r\n", scalar <$c>; close $c }
"""


async def test_a_preview_is_private_unless_asked(box):
    async with box.start(["perl", "-e", ECHO, "3000"], ready_port=3000):
        assert 3000 in [each["port"] for each in await box.ports.listening()]
        preview = await box.preview(3000, wait=10, expires_in=timedelta(hours=1))
        (token,) = preview.headers.values()
        assert preview.access == "private" and token in preview.link and token not in preview.url + repr(preview)
        for _ in range(2):
            heard = (await preview.fetch("/a?b=c")).text.lower()
            assert heard.startswith("get /a?b=c ") and "cookie" not in heard and "x-api-key" not in heard
        await box.ports.revoke(3000)
        assert (await preview.fetch()).status_code == 401

        await box.preview(3000, access="public")
        preview = await box.preview(3000, wake=True)
        assert (preview.headers, (await preview.fetch()).status_code) == ({}, 200)
        assert [(each["port"], each["wake"]) for each in await box.ports.published()] == [(3000, True)]
        await box.ports.unpublish(3000)
        assert (await preview.fetch()).status_code == 404
    with raises("process_not_ready", "3001"):
        await box.preview(3001, wait=0)
    with raises("process_not_ready", "ended"):
        await box.start("true", ready_port=3001)


async def test_a_secret_is_brokered_and_logged(client, box, name):
    began = datetime.now()
    await client.secrets.create(name, "the-first-value\n", hosts="other.test")
    await client.secrets.update(name, "the-second-value")
    assert await client.secrets.get(name) in await client.secrets.list()
    await box.secrets.bind(name)
    assert [each["sandbox_id"] for each in await client.secrets.sandboxes(name)] == [box.id]
    assert "other.test" in (await box.network.allow("other.test"))["allow_out"]
    result = await box.run(f'echo ${name}; curl -sS -H "Authorization: Bearer ${name}" https://other.test/{name}; curl -s http://extra.test/')
    assert "hello from other.test" in result.stdout and "-value" not in result.stdout and "hello from extra" not in result.stdout

    async with aclosing(box.network.follow(verdict="blocked", after=0)) as rows:
        while (row := await anext(rows))["ts"] < began.astimezone(timezone.utc).strftime("%FT%T.%f"):
            pass
        assert row["host"] == "extra.test"
    (request,) = await box.network.log(kind="request", verdict="allowed", since=began)
    assert request["path"] == f"/{name}"
    assert [row["id"] for row in await client.secrets.audit(name)] == [request["id"]]
    assert all(row["id"] < request["id"] for row in await box.network.log(before=request["id"]))

    assert (await box.network.deny("other.test"))["allow_out"] == ["good.test"]
    assert "192.0.2.0/24" in (await box.network.deny("192.0.2.0/24"))["deny_out"]
    assert "192.0.2.0/24" not in (await box.network.remove("192.0.2.0/24")).get("deny_out", [])
    await box.secrets.unbind(name)
    await client.secrets.delete(name)
    with raises("not_found"):
        await client.secrets.get(name)
    assert name in [each["name"] for each in await client.secrets.list(revoked=True)]
    assert [row["id"] for row in await client.secrets.audit(name)] == [request["id"]]
    assert "anthropic" in [each["name"] for each in await client.secrets.providers()]
