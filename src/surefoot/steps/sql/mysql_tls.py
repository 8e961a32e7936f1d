"""The TLS that a MySQL URL asks for. Where its options disagree, the strictest holds."""

import enum
import json
import re
import ssl
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from surefoot import PermanentError


class Mode(enum.IntEnum):
    DISABLED = 0
    PREFERRED = 1
    REQUIRED = 2
    VERIFY_CA = 3
    VERIFY_IDENTITY = 4


_TRUE, _FALSE = ("true", "1", "yes", "on", ""), ("false", "0", "no", "off")
_MODE_NAMES = {
    Mode.DISABLED: ("disabled", "disable", "none"),
    Mode.PREFERRED: ("preferred", "prefer"),
    Mode.REQUIRED: ("required", "require", "trust", "skipverify", "acceptinvalidcerts"),
    Mode.VERIFY_CA: ("verifyca",),
    Mode.VERIFY_IDENTITY: ("verifyidentity", "verifyfull", "strict"),
}
_MODES = {name: mode for mode, names in _MODE_NAMES.items() for name in names}
# What each switch asks for when it is on, and when it is off.
_SWITCHES: dict[str, tuple[Mode | None, Mode | None]] = {
    "ssl": (Mode.REQUIRED, Mode.DISABLED),
    "tls": (Mode.VERIFY_IDENTITY, Mode.DISABLED),
    "usessl": (Mode.PREFERRED, Mode.DISABLED),
    "requiressl": (Mode.REQUIRED, None),
    "ssldisabled": (Mode.DISABLED, None),
    "skipssl": (Mode.DISABLED, None),
    "trustservercertificate": (None, None),
    "verifyservercertificate": (Mode.VERIFY_CA, None),
    "sslverifycert": (Mode.VERIFY_CA, None),
    "sslverifyidentity": (Mode.VERIFY_IDENTITY, None),
    "sslverifyservercert": (Mode.VERIFY_IDENTITY, None),
    "sslcheckhostname": (Mode.VERIFY_IDENTITY, Mode.REQUIRED),
}
_SETTINGS = {
    "sslca": "ca", "sslrootcert": "ca", "serversslcert": "ca", "sslcapath": "capath", "sslcrl": "crl",
    "sslcert": "cert", "sslkey": "key", "sslkeypassword": "password", "sslcipher": "cipher",
    "tlsversion": "versions", "tlsversions": "versions", "enabledtlsprotocols": "versions",
    "enabledsslprotocolsuites": "versions",
}  # fmt: skip
_VERSIONS = {"tlsv1.2": ssl.TLSVersion.TLSv1_2, "tlsv1.3": ssl.TLSVersion.TLSv1_3}

OPTIONS = frozenset({"sslmode", "sslaccept", *_SWITCHES, *_SETTINGS})


def folded(name: str) -> str:
    """Normalise an option's name, so that `ssl-mode`, `ssl_mode` and `sslMode` are the same."""
    return re.sub(r"[-_\s]", "", name).lower()


def truth(name: str, value: str) -> bool:
    if value.lower() not in (*_TRUE, *_FALSE):
        raise PermanentError(f'The URL\'s option "{name}" must be true or false.')
    return value.lower() in _TRUE


@dataclass(frozen=True)
class Tls:
    mode: Mode = Mode.PREFERRED
    settings: dict[str, str] = field(default_factory=dict, repr=False)

    def for_pymysql(self) -> dict[str, Any]:
        """PyMySQL's TLS arguments. Given a context, it refuses a server without TLS before it sends the login."""
        if self.mode <= Mode.PREFERRED:
            return {"ssl_disabled": self.mode is Mode.DISABLED}
        try:
            return {"ssl": self._context()}
        except OSError as error:
            raise PermanentError(
                f"The certificates, key or ciphers that the URL names cannot be used: {error}"
            ) from None

    def _context(self) -> ssl.SSLContext:
        given = self.settings
        files = {name: Path(given[name]).expanduser() for name in given.keys() & {"ca", "capath", "crl", "cert", "key"}}
        for name, file in sorted(files.items()):
            if not file.exists():
                raise PermanentError(f"The URL's ssl-{name} names {file}, which does not exist.")
        context = ssl.create_default_context(cafile=files.get("ca"), capath=files.get("capath"))
        # The certificates that MySQL makes for itself lack extensions that Python 3.13 would insist on.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        context.check_hostname = self.mode is Mode.VERIFY_IDENTITY
        context.verify_mode = ssl.CERT_REQUIRED if self.mode >= Mode.VERIFY_CA else ssl.CERT_NONE
        if "crl" in files:
            context.load_verify_locations(files["crl"])
            context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF
        if "cert" in files:
            # With no password at all, OpenSSL would ask the terminal for one.
            context.load_cert_chain(files["cert"], files.get("key"), given.get("password", ""))
        if "cipher" in given:
            context.set_ciphers(given["cipher"])
        if versions := _versions(given.get("versions", "")):
            context.minimum_version, context.maximum_version = versions[0], versions[-1]
        return context


def _versions(listed: str) -> list[ssl.TLSVersion]:
    return sorted(_VERSIONS[each] for each in re.findall(r"[\w.]+", listed.lower()) if each in _VERSIONS)


def read_tls(given: Sequence[tuple[str, str]], *, is_mariadb: bool) -> Tls:
    settings: dict[str, str] = {}
    asked: list[Mode] = []
    for name, value in given:
        if (setting := _SETTINGS.get(folded(name))) is None:
            asked += [mode for mode in [_mode(name, value)] if mode is not None]
        elif not value or (setting == "versions" and not _versions(value)):
            raise PermanentError(
                f'The URL\'s option "{name}" must {"name TLSv1.2 or TLSv1.3" if value else "have a value"}.'
            )
        else:
            settings[setting] = value
    by_key = {folded(name): value.lower() for name, value in given}
    # In Prisma's URLs, which are those with `sslaccept`, `sslcert` is the authority's certificate.
    if "sslaccept" in by_key and "cert" in settings and "key" not in settings:
        settings["ca"] = settings.pop("cert")
    if "key" in settings and "cert" not in settings:
        raise PermanentError("The URL has ssl-key without ssl-cert. Give both.")
    # MySQL's JDBC driver takes useSSL=true as a preference, and MariaDB's as a demand.
    if is_mariadb and by_key.get("usessl") in _TRUE:
        asked.append(Mode.REQUIRED if by_key.get("trustservercertificate") in _TRUE else Mode.VERIFY_IDENTITY)
    # SQLAlchemy's spelling has always had the host's name checked too.
    if not asked and any(name in ("ssl_ca", "ssl_capath") for name, _ in given):
        asked.append(Mode.VERIFY_IDENTITY)
    if settings and set(asked) != {Mode.DISABLED}:
        asked.append(Mode.VERIFY_CA if settings.keys() & {"ca", "capath", "crl"} else Mode.REQUIRED)
    return Tls(max(asked, default=Mode.PREFERRED), settings)


def _mode(name: str, value: str) -> Mode | None:
    key = folded(name)
    if key in ("sslmode", "sslaccept", "ssl", "tls") and folded(value) in _MODES:
        return _MODES[folded(value)]
    if key not in _SWITCHES:
        raise PermanentError(f'The URL\'s option "{name}" must be one of: {", ".join(each.name for each in Mode)}.')
    if key == "ssl" and value.startswith("{"):
        return _as_for_node(value)
    when_on, when_off = _SWITCHES[key]
    return when_on if truth(name, value) else when_off


def _as_for_node(value: str) -> Mode:
    try:
        written = json.loads(value)
    except ValueError:
        written = None
    if written not in ({"rejectUnauthorized": True}, {"rejectUnauthorized": False}):
        raise PermanentError('The URL\'s option "ssl" can hold only rejectUnauthorized. Use ssl-mode and ssl-ca.')
    return Mode.VERIFY_IDENTITY if written["rejectUnauthorized"] else Mode.REQUIRED
