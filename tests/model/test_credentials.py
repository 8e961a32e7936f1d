import json

import pytest

from surefoot.model.credentials import found_in
from surefoot.model.masks import Mask

TOKEN = "tk-9f8e7d6c5b4a"


@pytest.mark.parametrize(
    "message",
    [
        *({name: TOKEN} for name in ("access_token", "accessToken", "Client-Secret", "newPassword", "API_KEY", "密码")),
        {"data": [{"auth": {"token": TOKEN}}]},
        {"Authorization": f"Bearer {TOKEN}"},
        {"settings": [{"name": "password", "value": TOKEN}]},
        {"tokens": {"access": TOKEN, "type": "bearer-v1"}},
        f"grant_type=refresh&refresh_token={TOKEN}&scope=all",
        f'{{"outer": 1, "id_token": "{TOKEN}"}}',
        f'<Login><wsse:Password Type="text">{TOKEN}</wsse:Password></Login>',
        f'mutation {{ login(user: "ada", password: "{TOKEN}") }}',
        *({name: TOKEN} for name in ("secretText", "secret_id", "tokenId", "password_new", "access_token_v2")),
        {"token": {"id": TOKEN, "expires": "2031-01-01T00:00:00Z"}},
        f"<xml><access_token><![CDATA[{TOKEN}]]></access_token></xml>",
        f'<wsse:Password Type="{"urn:long" * 20}">{TOKEN}</wsse:Password>',
        f"user:\n  password: {TOKEN}\n  role: admin",
        f"aws_secret_access_key = {TOKEN}\n",
        f'<input type="hidden" name="access_token" value="{TOKEN}"/>',
        f'<add key="password" value="{TOKEN}"/>',
        {"credentials": {"key": TOKEN}},
        f"AccountName=shop;AccountKey={TOKEN}",
        json.dumps({"body": json.dumps({"access_token": TOKEN})}),
        {"database": f"postgresql://ada:{TOKEN}@db/shop"},
    ],
    ids=str,
)
def test_a_credential_is_found_by_its_name(message):
    assert list(found_in(message)) == [TOKEN]


@pytest.mark.parametrize(
    ("message", "credential"),
    [
        ({"password": "Xk9{%2mQ!{{81"}, "Xk9{%2mQ!{{81"),
        ("<password>correct horse battery</password>", "correct horse battery"),
        ('{"password": 83749201}', "83749201"),
        ('{"access_token": "ab\\/cd\\u003d"}', "ab/cd="),
        ({"access": "eyJhbGciOiJIUzI1NiJ9.e30.c2ln"}, "eyJhbGciOiJIUzI1NiJ9.e30.c2ln"),
    ],
)
def test_an_oddly_spelled_credential_is_found_as_code_gets_it(message, credential):
    assert credential in found_in(message)


@pytest.mark.parametrize(
    "key", ["7c1e04b9d2aa48f3905be6417d03c8f2", "3f2a9c1e-7b4d-4e08-a6c5-019283746501", "Zq_" * 3 + "k8Tn2Lw9Xb4Rm7Vd"]
)
def test_a_bare_key_is_a_credential_when_it_is_random(key):
    for message in ({"key": key}, {"data": {"Key": key}}, f"https://maps.test/geo?key={key}&q=1", f"<key>{key}</key>"):
        assert found_in(message) == {key: "KEY"}


@pytest.mark.parametrize(
    "key", ["PROJ-1234", "reports/2026/20260331a0001.pdf", "checkout_redesign_2026_q1", {"id": TOKEN}]
)
def test_a_bare_key_that_names_something_is_left(key):
    assert found_in({"key": key}) == {}


def test_what_only_sounds_like_a_credential_is_left():
    ordinary = {
        "token_type": "Bearer",
        "max_tokens": 4096,
        "nextPageToken": TOKEN,
        "token": "ETH",
        "tokens": ["the", "quick", "fox"],
        "has_password": True,
        "password": "",
        "authorization": "approved",
        "errors": {"password": ["required"], "new_password": "short"},
        "session": {"room": "Hall-A12", "start": "2026-03-01T09:00:00Z"},
        "tokenId": "12345",
        "secretary": "Grace Hopper",
        "note": "Reset your password: open the settings.",
    }
    assert found_in(ordinary) == {}


def test_it_is_masked_under_any_name_and_in_any_spelling():
    mask = Mask(found_in({"password": "p&ss wörd/1"}))
    shown = mask({"copy": "p&ss wörd/1", "url": "/in?p=p%26ss+w%C3%B6rd%2F1", "json": '"p&ss w\\u00f6rd/1"', "n": 1})
    assert shown == {
        "copy": "[secret PASSWORD]",
        "url": "/in?p=[secret PASSWORD]",
        "json": '"[secret PASSWORD]"',
        "n": 1,
    }


def test_a_short_one_does_not_hide_other_values():
    mask = Mask(found_in([{"password": 42}, {"pwd": "test"}]))
    assert mask({"password": 42, "answer": 42, "said": "the latest test"}) == {
        "password": "[secret PASSWORD]",
        "answer": 42,
        "said": "the latest [secret PWD]",
    }
