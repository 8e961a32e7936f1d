"""Service addresses, and keeping their passwords out of messages."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from surefoot.model.errors import InputError
from surefoot.model.masks import hide_secrets

_PASSWORD_PARAMETER = re.compile(r"passw(?:or)?d=([^&]+)", re.IGNORECASE)


@dataclass(frozen=True)
class ServiceUrl:
    whole: str = field(repr=False)

    @classmethod
    def parse(cls, setting: str, url: str, schemes: tuple[str, ...]) -> "ServiceUrl":
        """Check a URL. No error quotes it, because any part of a malformed one may be the password."""
        if url.partition("://")[0] not in schemes:
            raise InputError(f"{setting} must start with {' or '.join(f'{scheme}://' for scheme in schemes)}")
        try:
            parts = urlsplit(url)
            ports = re.findall(r":([^:,\]]*)(?:,|$)", parts.netloc.rpartition("@")[2])
            malformed = not all(port.isdecimal() and int(port) < 65536 for port in ports)
            malformed = malformed or parts.netloc.count("@") > 1 or "@" in parts.path + parts.fragment
            # An unescaped "?" in a password turns the rest of the login into a query.
            malformed = malformed or any("@" in each.partition("=")[0] for each in parts.query.split("&"))
        except ValueError:
            malformed = True
        if malformed:
            raise InputError(
                f"{setting} is not a valid URL. Check the port, and percent-encode any of @ / ? # [ ] in the password."
            )
        return cls(url)

    def __str__(self) -> str:
        parts = urlsplit(self.whole)
        login = f"{parts.username}:***@" if parts.password else f"{parts.username}@" if parts.username else ""
        if parts.username and not parts.password and parts.scheme.startswith("redis"):
            login = "***@"  # redis://secret@host is a common way to write a password, though not a valid one
        return f"{parts.scheme}://{login}{parts.netloc.rpartition('@')[2]}{parts.path}"

    def explain(self, error: BaseException) -> str:
        """The error on one line, without the password."""
        parts = urlsplit(self.whole)
        login = parts.password or (parts.username if parts.scheme.startswith("redis") else "") or ""
        written = [login, *_PASSWORD_PARAMETER.findall(self.whole)]
        return " ".join(hide_secrets(str(error), [*written, *map(unquote, written)]).split()) or type(error).__name__
