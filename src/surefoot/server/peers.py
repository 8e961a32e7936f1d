"""Tells whether a request comes straight from a program of the user who runs this server.

A loopback address does not show that: every user of the machine has it, and so does whoever is behind a local proxy.
"""

import contextlib
import ipaddress
import os
import re
from collections.abc import Iterator

import psutil
from cachetools import LRUCache
from starlette.datastructures import Headers
from starlette.types import Scope

Address = tuple[str, int | None]

_FORWARDING_HEADER = re.compile(r"forwarded|via|x-forwarded-.*|x-real-ip|x-original-.*|(cf-connecting|true-client)-ip")
# These programs can relay other people's requests without adding a header.
_RELAYS = re.compile(
    r"(nginx|openresty|angie|haproxy|caddy|traefik|envoy|httpd|apache2|lighttpd|varnishd|squid|stunnel|socat|ncat|"
    r"rinetd|redir|gost|sshd?|autossh|dropbear|frpc|ngrok|cloudflared|tailscaled|docker-proxy|com\.docker|rootless\w+|"
    r"slirp4netns|pasta|gvproxy|systemd-socket)(?![a-z])"
)
# The kernel lists connections in pieces, and can miss one while others come and go.
_LOOKS = 2


def is_loopback(host: str | None) -> bool:
    try:
        return _ip(host or "").is_loopback
    except ValueError:
        return host == "localhost"


def _ip(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    address = ipaddress.ip_address(host.partition("%")[0])
    return getattr(address, "ipv4_mapped", None) or address


def looks_direct(scope: Scope) -> bool:
    """Whether the request shows no sign of a proxy. By default nginx adds no header, but it asks in HTTP/1.0."""
    return (
        is_loopback((scope.get("client") or [None])[0])
        and scope.get("http_version") != "1.0"
        and not any(map(_FORWARDING_HEADER.fullmatch, Headers(scope=scope)))
    )


class Peers:
    """Finding the program at the other end takes milliseconds, so it is done once for each connection."""

    def __init__(self) -> None:
        self._known: LRUCache[int, tuple[Address, bool]] = LRUCache(1000)
        self._last_pid = 0

    def recall(self, client: Address) -> bool | None:
        """The key is the object's identity, which lasts for one connection. Another user may get its port next."""
        return self._known[id(client)][1] if id(client) in self._known else None

    def remember(self, client: Address, is_own: bool) -> None:
        self._known[id(client)] = client, is_own

    def is_own(self, client: Address, server: Address | None) -> bool:
        """Whether this user's program is at the other end, and is no relay. False if it cannot be found. It blocks."""
        if server is not None and server[1] is None:
            return is_loopback(server[0])  # No socket: this process has called the app itself, as a test client does.
        try:
            ends = [(_ip(host), port) for host, port in (client, server or ("", 0))]
        except ValueError:
            return False
        for _ in range(_LOOKS):
            for process in self._own_processes():
                with contextlib.suppress(psutil.Error):
                    sockets = process.net_connections("tcp")
                    if any([(_ip(end[0]), end[1]) for end in (s.laddr, s.raddr) if end] == ends for s in sockets):
                        self._last_pid = process.pid
                        # Whatever its name, a program that other machines can reach may be asking on their behalf.
                        serves = any(s.status == psutil.CONN_LISTEN and not is_loopback(s.laddr[0]) for s in sockets)
                        return not serves and not _RELAYS.match(process.name())
        return False

    def _own_processes(self) -> Iterator[psutil.Process]:
        """The likeliest first: the last to have asked, and then the newest."""
        for pid in sorted(psutil.pids(), key=lambda pid: (pid == self._last_pid, pid), reverse=True):
            try:
                user = (process := psutil.Process(pid)).uids()
            except psutil.Error:
                continue
            if user.real == user.effective == os.geteuid():
                yield process
