import base64
import json
from urllib.parse import quote

import pytest

from surefoot import PermanentError, hide_secrets
from surefoot.knowledge.models.endpoint import EndpointEmbedder
from surefoot.model.masks import Mask
from surefoot.model.urls import ServiceUrl
from surefoot.sql import Address
from tests.steps.site import Site, reply

SECRET = 'hunter2/"é  hunter3'


@pytest.mark.parametrize(
    "spelling",
    [
        SECRET,
        quote(SECRET, safe=""),
        json.dumps(SECRET)[1:-1],
        json.dumps(SECRET, ensure_ascii=False)[1:-1],
        base64.b64encode(SECRET.encode()).decode(),
    ],
)
def test_a_secret_is_hidden_however_it_is_spelled(spelling):
    said, url = f"Refused\n{spelling}.", f"postgresql://me:{quote(SECRET, safe='')}@db/shop"
    assert hide_secrets(said, [None, "", SECRET]) == Address.parse(url).without_password(said) == "Refused\n***."
    assert ServiceUrl(url).explain(OSError(said)) == "Refused ***."


def test_a_short_secret_is_hidden_as_a_word_of_its_own():
    assert hide_secrets("a password: a", ["a"]) == "*** password: ***"
    assert hide_secrets("key=xabc", ["abc"], inside_words=True) == "key=x***"


def test_one_secret_does_not_uncover_another():
    assert hide_secrets("abc-defghi", ["abc", "abc-defghi"]) == "***"
    assert Mask({"1234": "PIN", "34abcdefgh": "TOKEN"}).text("1234abcdefgh") == "12[secret TOKEN]"


def test_an_embedding_endpoint_cannot_quote_its_credentials_into_an_error():
    with Site() as site, pytest.raises(PermanentError, match="401") as caught:
        site.replies = [reply(401, {"error": "Not hunter2, hunter3-in-query or sk-hunter4"})]
        url = site.url.replace("://", "://me:hunter2@") + "/v1?key=hunter3-in-query"
        EndpointEmbedder("first", url, "sk-hunter4").embed(["text"])
    assert "hunter" not in str(caught.value)
