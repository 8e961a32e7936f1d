"""The URL of a user's database. No message quotes it: in a malformed one, any part may be the password."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from surefoot import InputError, PermanentError, hide_secrets, require_extra
from surefoot.steps.sql.mysql_options import MySqlOptions, options_in, read_options

if TYPE_CHECKING:
    from sqlalchemy import URL

_DIALECTS = {"sqlite": "sqlite", "postgres": "postgresql", "postgresql": "postgresql", "mysql": "mysql"}
_DIALECTS |= dict.fromkeys(["mariadb", "jdbc:mysql", "jdbc:mariadb"], "mysql")
_DRIVERS = {"postgresql": ("postgres", "psycopg"), "mysql": ("mysql", "pymysql")}
_PASSWORD_OPTION = re.compile(r"passw(or)?d", re.IGNORECASE)

FORMS = "sqlite:///file.db, postgresql://user@host/name or mysql://user@host/name"


def dialect_of(url: str) -> str | None:
    """The dialect that a URL's scheme names, or None. A driver, as in mysql+pymysql://, is ignored."""
    scheme, separator, _ = url.strip().partition("://")
    return _DIALECTS.get(scheme.partition("+")[0].lower()) if separator else None


@dataclass(frozen=True)
class Address:
    """Where a SQLite, PostgreSQL or MySQL database is. Make one with `parse`. Its `str` shows no login."""

    dialect: str
    url: "URL" = field(repr=False)
    mysql: MySqlOptions = field(default_factory=MySqlOptions, repr=False, compare=False)

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Read a database's URL. Raise `PermanentError` if it is malformed or its driver is not installed."""
        from sqlalchemy import make_url
        from sqlalchemy.exc import ArgumentError

        if (dialect := dialect_of(text)) is None:
            raise PermanentError(f"A database's URL must look like {FORMS}.")
        text = re.sub(r"(?i)^jdbc:", "", text.strip())
        try:
            url = make_url(text)
            # After a bare @ in a password, the rest of it would be taken for the host, and quoted in errors.
            after_login = f"{url.host}{url.database}{url.query if url.password else ''}"
            # And a bare @ after the port makes the port look like the start of a password.
            is_clear = "@" not in after_login and not re.match(r"\d+/.*\?", url.password or "")
            valid = not url.host if dialect == "sqlite" else is_clear
        except (ArgumentError, ValueError):
            valid = False
        if not valid:
            raise PermanentError(
                f"The database's URL is not valid. It must look like {FORMS}. "
                "Check the slashes and the port, and percent-encode an @ in the password or an option as %40."
            )
        if dialect == "sqlite":
            return cls(dialect, url.set(drivername="sqlite"))
        extra, module = _DRIVERS[dialect]
        try:
            require_extra(extra, module, f"A {dialect}:// database")
        except InputError as error:
            raise PermanentError(str(error)) from None
        url = url.set(drivername=f"{dialect}+{module}")
        if dialect == "mysql":
            return cls(dialect, url, read_options(options_in(text), is_mariadb=text.lower().startswith("mariadb")))
        return cls(dialect, url)

    @property
    def file(self) -> Path | None:
        """The path of a SQLite database. None for a server, or for a database in memory."""
        name = self.url.database if self.dialect == "sqlite" else None
        return Path(name).expanduser().resolve() if name and name != ":memory:" else None

    def __str__(self) -> str:
        if self.dialect == "sqlite":
            return f"sqlite:///{self.url.database or ''}"
        port = f":{self.url.port}" if self.url.port else ""
        return f"{self.dialect}://{self.url.host or ''}{port}/{self.url.database or ''}"

    def without_password(self, message: str) -> str:
        """`message` with `***` in place of this address's passwords."""
        options = self.url.normalized_query.items()
        passwords = [value for name, values in options if _PASSWORD_OPTION.search(name) for value in values]
        return hide_secrets(message, [self.url.password, *passwords])
