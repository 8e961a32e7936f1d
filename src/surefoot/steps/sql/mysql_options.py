"""The options in a MySQL URL, as the mysql client, JDBC, other drivers and cloud consoles spell them.

No message quotes a value, since it may be a password.
"""

import codecs
import contextlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl

from surefoot import PermanentError
from surefoot.steps.sql import mysql_tls
from surefoot.steps.sql.mysql_tls import Tls, folded, truth

# PyMySQL's arguments that take text, by their spellings.
_TEXTS = {
    "user": "user", "username": "user", "password": "password", "passwd": "password", "host": "host",
    "database": "database", "db": "database", "charset": "charset", "defaultcharacterset": "charset",
    "collation": "collation", "connectioncollation": "collation", "sqlmode": "sql_mode", "initcommand": "init_command",
    "unixsocket": "unix_socket", "socket": "unix_socket", "socketpath": "unix_socket", "localsocket": "unix_socket",
    "bindaddress": "bind_address", "programname": "program_name", "readdefaultfile": "read_default_file",
    "readdefaultgroup": "read_default_group",
}  # fmt: skip
_SWITCHES = {"autocommit": "autocommit", "localinfile": "local_infile", "binaryprefix": "binary_prefix"}
# MySQL's own "utf8" is only a part of UTF-8.
_CHARSETS = {"utf-8": "utf8mb4", "utf_8": "utf8mb4", "iso-8859-1": "latin1", "windows-1252": "latin1"}
_NUMBERS = {"port": "port", "clientflag": "client_flag"}
# These tune another driver: its pool, its caches and time limits, and how it makes its own language's values.
# Here text travels as Unicode, times come as the server writes them, and a step has its own time limits.
_NO_EFFECT = frozenset(
    map(
        folded,
        re.findall(
            r"\S+",
            """
            useUnicode characterEncoding characterSetResults serverTimezone connectionTimeZone timezone loc useTimezone
            useLegacyDatetimeCode useJDBCCompliantTimezoneShift preserveInstants zeroDateTimeBehavior parseTime
            dateStrings tinyInt1isBit transformedBitIsBoolean yearIsDateType supportBigNumbers bigNumberStrings
            allowPublicKeyRetrieval get-server-public-key allowNativePasswords allowMultiQueries multiStatements
            multipleStatements rewriteBatchedStatements useAffectedRows useServerPrepStmts cachePrepStmts
            prepStmtCacheSize prepStmtCacheSqlLimit cacheResultSetMetadata cacheServerConfiguration
            useLocalSessionState useLocalTransactionState elideSetAutoCommits maintainTimeStats interpolateParams
            useCursorFetch defaultFetchSize useCompression compress useInformationSchema remarks remarksReporting
            nullCatalogMeansCurrent nullDatabaseMeansCurrent nullNamePatternMatchesAll useOldAliasMetadataBehavior
            jdbcCompliantTruncation autoDeserialize allowLoadLocalInfile allowUrlInLocalInfile permitMysqlScheme
            autoReconnect autoReconnectForPools reconnect maxReconnects failOverReadOnly initialTimeout tcpKeepAlive
            connectTimeout socketTimeout readTimeout writeTimeout timeout maxAllowedPacket connectionAttributes
            connection_limit pool_timeout pool
            """,
        ),
    )
)
_NAME = re.compile(r"[\w.-]{1,60}")


@dataclass(frozen=True)
class MySqlOptions:
    arguments: dict[str, Any] = field(default_factory=dict)
    tls: Tls = field(default_factory=Tls)

    def for_pymysql(self) -> dict[str, Any]:
        """The arguments for `pymysql.connect`. This reads the certificate files."""
        return self.arguments | self.tls.for_pymysql()


def options_in(url: str) -> list[tuple[str, str]]:
    """A URL's options, including a bare one such as `ssl`. `&amp;`, as copied from XML, also separates them."""
    after_login = re.sub(r"^[^/]*//(?:[^:/]*(?::[^@]*)?@)?", "", url)
    return parse_qsl(after_login.partition("?")[2].replace("&amp;", "&"), keep_blank_values=True)


def read_options(given: Iterable[tuple[str, str]], *, is_mariadb: bool) -> MySqlOptions:
    arguments: dict[str, Any] = {}
    of_tls = []
    for name, value in given:
        if (key := folded(name)) in mysql_tls.OPTIONS:
            of_tls.append((name, value))
        elif key in _TEXTS:
            arguments |= {_TEXTS[key]: value} if value else {}
        elif key in _SWITCHES:
            arguments[_SWITCHES[key]] = truth(name, value)
        elif key in _NUMBERS:
            if not value.isdecimal():
                raise PermanentError(f'The URL\'s option "{name}" must be a whole number.')
            arguments[_NUMBERS[key]] = int(value)
        elif key not in _NO_EFFECT:
            raise PermanentError(_unknown(name))
    if "charset" in arguments:
        arguments["charset"] = _charset(arguments["charset"])
    return MySqlOptions(arguments, mysql_tls.read_tls(of_tls, is_mariadb=is_mariadb))


def _charset(given: str) -> str:
    """MySQL's name for it. Go's driver takes a list, of which the first is the one that is wanted."""
    from pymysql.charset import charset_by_name

    first = given.partition(",")[0].strip().lower()
    name = _CHARSETS.get(first, folded(first))
    with contextlib.suppress(LookupError):
        if (found := charset_by_name(name)) and codecs.lookup(found.encoding):
            return name
    raise PermanentError('The URL\'s option "charset" names no character set that can be used. Try utf8mb4.')


def _unknown(name: str) -> str:
    if not _NAME.fullmatch(name):
        return "The database's URL has an option that is not written as NAME=VALUE. Percent-encode an & as %26."
    if re.search("keystore|truststore", folded(name)):
        remedy = "Export the certificates as PEM files, and give ssl-ca, ssl-cert and ssl-key."
    elif re.search("ssl|tls|cert", folded(name)):
        remedy = "For TLS, use ssl-mode, ssl-ca, ssl-cert, ssl-key, ssl-crl, ssl-cipher and tls-version."
    else:
        remedy = "Check its spelling, or leave it out."
    return f'The MySQL URL\'s option "{name}" is not supported. {remedy}'
