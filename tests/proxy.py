"""A loopback proxy in front of PostgreSQL, which can cut a connection at its next COMMIT, or go silent."""

import contextlib
import socket
import threading
from urllib.parse import urlsplit


class CommitCutter:
    def __init__(self, database_url):
        target = urlsplit(database_url)
        self._target = (target.hostname, target.port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        login = target.netloc.rpartition("@")[0]
        netloc = f"{login}@127.0.0.1:{self._listener.getsockname()[1]}"
        self.url = target._replace(netloc=netloc, query="sslmode=disable").geturl()
        # Asked at each COMMIT: "reply" loses the answer, "request" loses the COMMIT itself, None loses nothing.
        # "late" cuts the client off, and hands the COMMIT to the server once `deliver` is set.
        self.deliver, self.delivered = threading.Event(), threading.Event()
        self.lose = lambda: None
        self.cuts = 0
        self._accepted, self._silenced = [], set()

    def silence(self):
        """The connections made so far stay open, and carry nothing more."""
        self._silenced.update(self._accepted)

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server, deaf = socket.create_connection(self._target), threading.Event()
                self._accepted += client, server
                for source, sink in ((client, server), (server, client)):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(
                        target=self._pump, args=(source, sink, source is client, deaf), daemon=True
                    ).start()

    def _pump(self, source, sink, from_client, deaf):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if source in self._silenced:
                    continue
                loss = self.lose() if from_client and data.endswith(b"COMMIT\0") else None
                self.cuts += bool(loss)
                if loss == "request" or (deaf.is_set() and not from_client):
                    break
                if loss == "reply":
                    deaf.set()
                if loss == "late":
                    deaf.set()
                    source.shutdown(socket.SHUT_RDWR)
                    self.deliver.wait()
                    sink.sendall(data)
                    return
                sink.sendall(data)
        for end in (source,) if source in self._silenced else (source, sink):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        source.close()
        if self.deliver.is_set() and deaf.is_set():
            self.delivered.set()
