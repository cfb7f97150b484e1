# Generated from _async/test_network.py by `make -C sdk/python generate`. Do not edit.
from contextlib import closing
from datetime import datetime, timedelta, timezone

from harness import raises

# It answers with the head of the request, and sets a cookie.
ECHO = r"""
use IO::Socket::INET;
$server = IO::Socket::INET->new(LocalPort => shift, Listen => 9, ReuseAddr => 1);
$/ = "\r\n\r\n";
while ($c = $server->accept) { print $c "HTTP/1.0 200 OK\r\nSet-Cookie: a=b\r\n\r\n", scalar <$c>; close $c }
"""


def test_a_preview_is_private_unless_asked(box):
    with box.start(["perl", "-e", ECHO, "3000"], ready_port=3000):
        assert 3000 in [each["port"] for each in box.ports.listening()]
        preview = box.preview(3000, wait=10, expires_in=timedelta(hours=1))
        (token,) = preview.headers.values()
        assert preview.access == "private" and token in preview.link and token not in preview.url + repr(preview)
        for _ in range(2):
            heard = (preview.fetch("/a?b=c")).text.lower()
            assert heard.startswith("get /a?b=c ") and "cookie" not in heard and "x-api-key" not in heard
        box.ports.revoke(3000)
        assert (preview.fetch()).status_code == 401

        box.preview(3000, access="public")
        preview = box.preview(3000, wake=True)
        assert (preview.headers, (preview.fetch()).status_code) == ({}, 200)
        assert [(each["port"], each["wake"]) for each in box.ports.published()] == [(3000, True)]
        box.ports.unpublish(3000)
        assert (preview.fetch()).status_code == 404
    with raises("process_not_ready", "3001"):
        box.preview(3001, wait=0)
    with raises("process_not_ready", "ended"):
        box.start("true", ready_port=3001)


def test_a_secret_is_brokered_and_logged(client, box, name):
    began = datetime.now()
    client.secrets.create(name, "the-first-value\n", hosts="other.test")
    client.secrets.update(name, "the-second-value")
    assert client.secrets.get(name) in client.secrets.list()
    box.secrets.bind(name)
    assert [each["sandbox_id"] for each in client.secrets.sandboxes(name)] == [box.id]
    assert "other.test" in (box.network.allow("other.test"))["allow_out"]
    result = box.run(f'echo ${name}; curl -sS -H "Authorization: Bearer ${name}" https://other.test/{name}; curl -s http://extra.test/')
    assert "hello from other.test" in result.stdout and "-value" not in result.stdout and "hello from extra" not in result.stdout

    with closing(box.network.follow(verdict="blocked", after=0)) as rows:
        while (row := next(rows))["ts"] < began.astimezone(timezone.utc).strftime("%FT%T.%f"):
            pass
        assert row["host"] == "extra.test"
    (request,) = box.network.log(kind="request", verdict="allowed", since=began)
    assert request["path"] == f"/{name}"
    assert [row["id"] for row in client.secrets.audit(name)] == [request["id"]]
    assert all(row["id"] < request["id"] for row in box.network.log(before=request["id"]))

    assert (box.network.deny("other.test"))["allow_out"] == ["good.test"]
    assert "192.0.2.0/24" in (box.network.deny("192.0.2.0/24"))["deny_out"]
    assert "192.0.2.0/24" not in (box.network.remove("192.0.2.0/24")).get("deny_out", [])
    box.secrets.unbind(name)
    client.secrets.delete(name)
    with raises("not_found"):
        client.secrets.get(name)
    assert name in [each["name"] for each in client.secrets.list(revoked=True)]
    assert [row["id"] for row in client.secrets.audit(name)] == [request["id"]]
    assert "anthropic" in [each["name"] for each in client.secrets.providers()]
