"""Commands that let others in: the HTTP server, its tokens, and the MCP server."""

import asyncio
import contextlib
import logging
from typing import Annotated

import typer

from surefoot.cli.arguments import group
from surefoot.cli.working import SlotsOption
from surefoot.extras import require_extra
from surefoot.model.states import Role
from surefoot.service.engine import Engine, distinct_flows, engine_on
from surefoot.service.flow import load_flows
from surefoot.terminal import render
from surefoot.terminal.session import Terminal


def _engine(terminal: Terminal, files: list[str] | None) -> Engine:
    terminal.be_patient()
    flows = distinct_flows(flow for file in files or () for flow in load_flows(file))
    return engine_on(terminal.service, flows, **terminal.given_settings)


def serve(
    terminal: Terminal,
    files: Annotated[list[str] | None, typer.Argument(metavar="[FILE...]", help="Flows to offer and work on.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65_535, help="With 0, any that is free.")] = 8000,
    host: Annotated[str, typer.Option(help="Any address but loopback needs tokens.")] = "127.0.0.1",
    require_tokens: Annotated[bool, typer.Option("--require-tokens", help="Even for your own requests.")] = False,
    no_worker: Annotated[bool, typer.Option("--no-worker", help="Leave the work to other processes.")] = False,
    slots: SlotsOption = None,
) -> None:
    """Serve the HTTP API and the web console, and work on runs."""
    from surefoot.server import create_app, peers, serving

    terminal.given_settings.update(slots=0 if no_worker else slots)
    needs_tokens = require_tokens or not peers.is_loopback(host) or terminal.settings.profile == "production"
    app = create_app(_engine(terminal, files), require_tokens=needs_tokens)
    foreground = terminal.service.foreground
    app.state.offer()
    if needs_tokens and all(each["revokedAt"] for each in terminal.service.tokens()):
        terminal.progress.print("Every request needs a token, and there is none yet. Run: surefoot token create")
    logging.getLogger("surefoot").setLevel(logging.INFO)
    with serving.bind(host, port) as listener, foreground.catching_signals():
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        foreground.work()
        with serving.serving(app, listener):
            terminal.progress.print(f"Surefoot is serving on {url} (API: {url}/docs)")
            if not needs_tokens:
                link = f"{url}/#token={app.state.auth.make_link_token()}"
                said = f"Through a proxy or as another user, sign in as an admin until this server stops: {link}"
                terminal.progress.print(render.text(said), soft_wrap=True)
            terminal.wait()
        foreground.drain()
    terminal.emit({"url": url}, "The server has stopped.")


def mcp(
    terminal: Terminal,
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="The flows to offer as tools.")],
    wait: Annotated[float, typer.Option(min=0, help="Seconds that a tool waits for its run to end.")] = 45,
) -> None:
    """Offer flows as tools to an assistant, over MCP on standard input and output."""
    require_extra("mcp", "mcp", "surefoot mcp")
    from surefoot.server.mcp_tools import serve_over_stdio

    engine = _engine(terminal, files)
    terminal.service.foreground.work()
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(serve_over_stdio(engine, wait, terminal.out))


def create(
    terminal: Terminal,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Whose it is. The audit shows this.")] = None,
    role: Annotated[Role, typer.Option(case_sensitive=False, help="What its holder may do.")] = Role.VIEWER,
) -> None:
    """Make a token. It is shown only now."""
    made = terminal.service.create_token(name, role)
    terminal.progress.print(render.text(f'Token "{made["name"]}" has the role {role}. It is not shown again.'))
    terminal.emit(made, made["token"])


def list_(terminal: Terminal) -> None:
    """List tokens, without their values."""
    found = terminal.service.tokens()
    rows = render.table("Id", "Name", "Role", "Created", "Revoked")
    for each in found:
        rows.add_row(*map(render.text, each.values()))
    terminal.emit(found, rows if found else "No tokens.")


def revoke(
    terminal: Terminal, name: Annotated[str, typer.Argument(metavar="NAME", help="A token's name or id.")]
) -> None:
    """Stop a token working, at once."""
    revoked = terminal.service.revoke_token(name)
    terminal.emit(revoked, render.text(f'Token "{revoked["name"]}" is revoked.'))


token = group("Tokens for the HTTP API.", create, list_, revoke)
