import gzip
import itertools
import json
import logging
import ssl
import subprocess
import tracemalloc
import zlib

import pytest

from surefoot import PermanentError, Throttled
from surefoot.steps.http.request import build_request, send
from surefoot.steps.http.response import HttpError
from tests import servers
from tests.steps.site import Site, drip, reply

MB = 2**20


async def ask(url, method="GET", params=None, headers=None, accept=(), timeout=60, max_bytes=MB, **body):
    return await send(build_request(method, url, params or {}, headers or {}, **body), accept, timeout, max_bytes)


@pytest.mark.parametrize(
    ("content_type", "data", "format", "body"),
    [
        ("application/json", '{"城市": [1, 2.5]}'.encode(), "json", {"城市": [1, 2.5]}),
        ("Application/Problem+JSON; charset=utf-8", b"\xef\xbb\xbf[true]", "json", [True]),
        ("application/json", b"\xef\xbb\xbf[true]", "json", [True]),
        ("application/json;charset=GBK", '["中文"]'.encode("gbk"), "json", ["中文"]),
        ("application/json", b"[NaN, 1e999]", "json", ["NaN", "1e999"]),
        ("application/json", b"<html>oops", "text", "<html>oops"),
        ("application/json", b"", "text", ""),
        ("text/plain", b"007", "text", "007"),
        ("text/html; charset=iso-8859-1", b"caf\xe9", "text", "café"),
        ("text/html; charset=gb2312", "朱镕基".encode("gbk"), "text", "朱镕基"),
        ("text/html; charset=nonsense", "café".encode(), "text", "café"),
        ("text/csv", "名称,金额\n茅台,1\n".encode("gb18030"), "text", "名称,金额\n茅台,1\n"),
        ("image/png", b"\x89PNG", "base64", "iVBORw=="),
        ("application/octet-stream", b"\x80\x81\x02\x03", "base64", "gIECAw=="),
        ("application/octet-stream", b"a,b\n", "text", "a,b\n"),
    ],
)
async def test_a_body_is_read_by_its_type(site, content_type, data, format, body):
    site.replies = [reply(200, data, content_type=content_type)]
    output = await ask(site.url)
    assert (output["status"], output["format"], output["body"]) == (200, format, body)


async def test_parameters_are_encoded_and_join_those_in_the_url(site):
    await ask(f" {site.url}/路?a=x%20y\n", params={"q": "a&b=c #", "tag": [1, 2], "on": True, "absent": None})
    assert site.requests[0].path == "/%E8%B7%AF?a=x%20y&q=a%26b%3Dc+%23&tag=1&tag=2&on=true"


@pytest.mark.parametrize(
    ("body", "content_type", "data"),
    [
        ({"json": {"a": "é"}}, "application/json", '{"a": "é"}'),
        ({"json": False}, "application/json", "false"),
        ({"form": {"a": "1&2", "b": 3}}, "application/x-www-form-urlencoded", "a=1%262&b=3"),
        ({"text": "你好"}, "text/plain; charset=utf-8", "你好"),
        ({"text": "<a/>", "headers": {"Content-Type": "text/xml", "Content-Length": 1}}, "text/xml", "<a/>"),
    ],
)
async def test_a_body_is_sent_with_its_type(site, body, content_type, data):
    await ask(site.url, "POST", **body)
    assert (site.requests[0].headers.get_all("content-type"), site.requests[0].body) == ([content_type], data.encode())


async def test_header_values_are_sent_as_text(site):
    await ask(site.url, headers={"X-Count": 7, "X-Dry": False, "X-Name": " 张三\n", "X-Absent": None})
    headers = site.requests[0].headers
    assert (headers["x-count"], headers["x-dry"], headers["x-absent"]) == ("7", "false", None)
    assert headers["x-name"].encode("latin-1").decode() == "张三"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"headers": {"X-Name": "hunter2\r\nX-Other: 1"}}, '"x-name" holds a line break'),
        ({"headers": {"X Name": "a"}}, "not a header's name"),
        ({"params": {"filter": {"a": 1}}}, "`params.filter` must be text"),
        ({"method": "GET /"}, "not an HTTP method"),
        ({"url": "example/hunter2"}, "not a valid http"),
        ({"url": "http://me:hunter2/x@127.0.0.1/"}, "not a valid http"),
        ({"url": "http://127.0.0.1:99999/"}, "not a valid http"),
    ],
)
def test_a_request_that_cannot_be_sent_is_refused_without_quoting_values(arguments, message):
    with pytest.raises(PermanentError, match=message) as caught:
        build_request(**{"method": "GET", "url": "http://127.0.0.1/", "params": {}, "headers": {}} | arguments)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("status", "failure"),
    [(304, PermanentError), (401, PermanentError), (501, PermanentError), (408, HttpError), (503, HttpError)],
)
async def test_a_status_is_permanent_or_retried_unless_accepted(site, status, failure):
    site.replies = [reply(status)]
    with pytest.raises(failure, match=str(status)):
        await ask(site.url)
    assert (await ask(site.url, accept=[status]))["status"] == status


async def test_a_refusal_is_quoted_and_an_endless_one_is_still_retried(site):
    site.replies = [reply(400, {"error": "no such plan"}), reply(502, itertools.repeat(b"x" * 65536))]
    with pytest.raises(PermanentError, match=r"accept: \[400\].*no such plan"):
        await ask(site.url)
    with pytest.raises(HttpError, match="502"):
        await ask(site.url)


@pytest.mark.parametrize(
    ("status", "headers", "seconds"),
    [
        (429, {"retry_after": "120"}, 120),
        (403, {"retry_after": "2.5"}, 2.5),
        (503, {"retry_after": "Sun, 06 Nov 1994 08:51:37 GMT", "date": "Sun, 06 Nov 1994 08:49:37 GMT"}, 120),
        (503, {"retry_after": "Sun Nov  6 08:49:37 1994"}, 1),
        (429, {"retry_after": "9" * 40}, 86_400),
        (429, {"retry_after": "soon"}, None),
        (429, {}, None),
    ],
)
async def test_retry_after_becomes_a_throttle(site, status, headers, seconds):
    site.replies = [reply(status, **headers)]
    with pytest.raises(Throttled) as caught:
        await ask(site.url)
    assert caught.value.seconds == seconds


@pytest.mark.parametrize(("coding", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
async def test_the_size_limit_holds_for_what_is_inflated(site, coding, compress):
    fits, large = compress(b"a" * MB), compress(b"a" * 64 * MB, 1)
    site.replies = [reply(200, data, content_encoding=coding) for data in (fits, fits[:-9], large)]
    assert (await ask(site.url))["body"] == "a" * MB
    with pytest.raises(HttpError, match=f"not valid {coding}"):
        await ask(site.url)
    tracemalloc.start()
    try:
        with pytest.raises(PermanentError, match="over 1,048,576 bytes"):
            await ask(site.url)
        assert tracemalloc.get_traced_memory()[1] < 16 * MB
    finally:
        tracemalloc.stop()


async def test_an_endless_reply_is_cut_off(site):
    site.replies = [reply(200, itertools.repeat(b"x" * 65536))]
    with pytest.raises(PermanentError, match="max_bytes"):
        await ask(site.url)
    assert site.hung_up.wait(30)


async def test_a_dripping_reply_meets_the_deadline(site):
    site.replies = [reply(200, drip())]
    with pytest.raises(HttpError, match=r"more than 0\.3 s"):
        await ask(site.url, timeout=0.3)


async def test_a_reply_that_ends_early_is_retried(site):
    site.replies = [reply(200, b"half", content_length=8)]
    with pytest.raises(HttpError, match="complete message body"):
        await ask(site.url)


async def test_a_server_that_is_down_is_retried():
    with Site() as site:
        pass
    with pytest.raises(HttpError, match=f"GET to 127.0.0.1:{site.server_port} failed"):
        await ask(site.url)


async def test_an_untrusted_certificate_is_permanent():
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key -out cert"
    subprocess.run([servers.program("openssl"), *make.split()], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert", "key")
    with Site(tls) as site, pytest.raises(PermanentError, match=r"self.signed.*SSL_CERT_FILE"):
        await ask(site.url)


async def test_credentials_follow_a_redirect_only_within_the_origin(site):
    secret = {"Authorization": "Bearer a", "X-Shop-Access": "b", "Cookie": "c=d"}
    with Site() as other:
        site.replies = [reply(302, location="/next"), reply(302, location=other.url, set_cookie="e=f")]
        other.replies = [reply(302, location="/last"), reply(200, {"ok": True})]
        assert (await ask(site.url, headers=secret | {"Accept": "text/csv"}))["body"] == {"ok": True}
    assert {name: site.requests[1].headers[name] for name in secret} == secret
    seen = [[each.headers[name] for name in (*secret, "accept")] for each in other.requests]
    assert seen == [[None, None, None, "text/csv"]] * 2


async def test_a_body_follows_a_redirect_only_within_the_origin(site):
    with Site() as other:
        site.replies = [reply(307, location="/next"), reply(307, location=other.url)]
        with pytest.raises(PermanentError, match="not sent on to another origin"):
            await ask(site.url, "POST", text="private")
    assert ([each.body for each in site.requests], other.requests) == ([b"private"] * 2, [])


@pytest.mark.parametrize(
    ("method", "status", "location", "message"),
    [
        ("GET", 302, "/", "more than 10 times"),
        ("POST", 301, "/new", "has moved"),
        ("GET", 302, "app://done", "not an http"),
    ],
)
async def test_a_redirect_that_leads_nowhere_is_permanent(site, method, status, location, message):
    site.replies = [reply(status, location=location)]
    with pytest.raises(PermanentError, match=message):
        await ask(site.url, method)
    assert (await ask(site.url, method, accept=[status]))["headers"]["location"] == location


async def test_credentials_are_in_neither_the_output_nor_the_log(site, caplog):
    caplog.set_level(logging.INFO)
    site.replies = [reply(200, Set_Cookie="id=hunter2", X_Auth_Token="hunter2", X_Next_Page_Token="2", ETag="7")]
    output = await ask(f"{site.url}/hunter2")
    assert output["headers"] == {"content-length": "0", "x-next-page-token": "2", "etag": "7"}
    assert "hunter2" not in json.dumps(output) + caplog.text
