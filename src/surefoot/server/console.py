"""Serves the web console, if the package was built with it."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse
from markupsafe import escape
from starlette.middleware.gzip import GZipMiddleware
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from surefoot.model.errors import NotFound
from surefoot.server.problems import from_error

BUILT = Path(__file__).with_name("static")
# Users' and models' text is shown as text. Should a bug ever show it as HTML, this lets it run and fetch nothing.
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; object-src 'none';"
    " base-uri 'self'; form-action 'self'; frame-ancestors 'none'"
)
_WITHOUT_CONSOLE = """<!doctype html><html lang="en"><head><meta charset="utf-8"><title>Surefoot</title></head><body>
<h1>Surefoot is running</h1>
<p>This copy has no web console, since building it takes Node.js 20.19 or later. Install that, and then:</p>
<ul><li>in a checkout, run <code>make console</code>;</li>
<li>otherwise, install Surefoot again with <code>pip install --force-reinstall --no-cache-dir</code>, adding
<code>-v</code> to see why if the build fails.</li></ul>
<p>Then restart the server.</p>
<p>The <a href="docs">HTTP API</a> works as it is.</p></body></html>"""


class _Assets(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        # Each file's name holds a hash of its content.
        response.headers["Cache-Control"] = "public, max-age=31536000, immutable"
        return response


def add_console(app: FastAPI) -> None:
    """The console answers for every address that is not the API's, since it has a URL for each view."""
    if (BUILT / "assets").is_dir():
        app.mount("/assets", GZipMiddleware(_Assets(directory=BUILT / "assets"), compresslevel=1))

    async def page(request: Request, error: Exception) -> Response:
        root = request.scope.get("root_path", "")
        if request.method != "GET" or request.scope["path"].removeprefix(root).startswith(("/api/", "/assets/")):
            return from_error(NotFound("There is nothing at this address. The routes are listed at /docs."))
        index = BUILT / "index.html"
        html = index.read_text("utf-8") if index.exists() else _WITHOUT_CONSOLE
        # So that its links are right from any view, and where the app is mounted inside another.
        html = html.replace("<head>", f'<head><base href="{escape(root)}/">', 1)
        return HTMLResponse(html, headers={"Content-Security-Policy": _POLICY, "Cache-Control": "no-cache"})

    app.add_exception_handler(404, page)
