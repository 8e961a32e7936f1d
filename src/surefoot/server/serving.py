"""Listening on a port, on a thread, so that the main one is free for signals."""

import contextlib
import logging
import socket
import threading
from collections.abc import Iterator

import uvicorn
from fastapi import FastAPI

from surefoot.model.errors import InputError

_LAST_REQUESTS_SECONDS = 3


def bind(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"Cannot listen on {host} port {port}: {error}. Choose another with --host or --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextlib.contextmanager
def serving(app: FastAPI, listener: socket.socket) -> Iterator[None]:
    # Forwarded headers are ignored, since they would let a request choose the address that it seems to come from.
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=_LAST_REQUESTS_SECONDS,
    )
    server = uvicorn.Server(config)
    logging.getLogger("uvicorn.error").setLevel(logging.WARNING)
    thread = threading.Thread(target=server.run, args=[[listener]], name="surefoot-http", daemon=True)
    thread.start()
    try:
        yield
    finally:
        app.state.streams.closing.set()
        server.should_exit = True
        thread.join(_LAST_REQUESTS_SECONDS + 1)
