import logging

import pytest

from surefoot import http
from surefoot.knowledge.models.endpoint import EndpointEmbedder
from tests.steps.site import Site, reply

NOON = "Sun, 06 Nov 1994 12:00:00 GMT"


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "2.5"}, 2.5),
        ({"retry-after": "0"}, 0),
        ({"Retry-After-Ms": "250", "Retry-After": "1"}, 0.25),
        ({"Retry-After-Ms": "0", "Retry-After": "1"}, 1),
        ({"Retry-After": "Sun, 06 Nov 1994 12:02:00 GMT", "Date": NOON}, 120),
        ({"Retry-After": NOON}, 0),
        ({"Retry-After": "9" * 400}, 86_400),
        *(({"Retry-After": hint}, None) for hint in ("", "soon", "-1", "nan", "Infinity", "²")),
        ({}, None),
    ],
)
def test_retry_after_is_read_as_seconds(headers, seconds):
    assert http.retry_after(headers) == seconds


@pytest.mark.parametrize("is_redirected", [False, True])
async def test_a_request_that_was_redirected_did_arrive(is_redirected):
    with Site() as gone:
        pass
    with Site() as site, pytest.raises(http.HttpError) as caught:
        site.replies = [reply(307, location=gone.url)]
        await http.send(http.build_request("DELETE", site.url if is_redirected else gone.url, {}, {}), [], 30, 100)
    assert http.never_connected(caught.value) == (not site.requests)


def test_a_key_in_an_embedding_endpoints_url_is_not_logged(caplog):
    caplog.set_level(logging.INFO)
    with Site() as site:
        site.replies = [reply(200, {"data": [{"embedding": [1.0]}]})]
        EndpointEmbedder("first", f"{site.url}/v1?key=hunter2hunter2", None).embed(["text"])
    assert "hunter2" in site.requests[0].path
    assert "hunter2" not in caplog.text
