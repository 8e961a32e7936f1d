import pytest

from surefoot.model.credentials import Mask, found_in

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
        {"database": f"postgresql://ada:{TOKEN}@db/shop"},
    ],
    ids=str,
)
def test_a_credential_is_found_by_its_name(message):
    assert list(found_in(message)) == [TOKEN]


def test_what_only_sounds_like_a_credential_is_left():
    ordinary = {
        "token_type": "Bearer",
        "max_tokens": 4096,
        "nextPageToken": TOKEN,
        "token": "ETH",
        "tokens": ["the", "quick", "fox"],
        "has_password": True,
        "password": "",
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
