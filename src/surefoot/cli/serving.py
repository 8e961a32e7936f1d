"""Commands that let others in: the HTTP server, its tokens, and the MCP server."""

import asyncio
import contextlib
import logging
from concurrent.futures import Future
from typing import Annotated, Any

import typer

from surefoot.cli.working import SlotsOption
from surefoot.engine import tokens
from surefoot.engine.tokens import Role
from surefoot.extras import require_extra
from surefoot.service.blocking import catching_stop_signals, wait_for
from surefoot.service.engine import Engine
from surefoot.service.files import load_flows
from surefoot.service.flow import Flow
from surefoot.terminal import DbOption, JsonOption, Session, render, session

token = typer.Typer(help="Tokens for the HTTP API.", no_args_is_help=True)


def _engine(terminal: Session, files: list[str] | None) -> Engine:
    """On the command's own runtime, whose async steps have their own loop and cannot hold up requests."""
    terminal._be_patient()
    given: dict[str, Any] = terminal._settings
    engine = Engine(flows=[flow for file in files or () for flow in load_flows(file, Flow)], **given)
    engine._open = terminal._runtime
    for flow in engine._flows:
        terminal._runtime.register(flow)
    return engine


def serve(
    files: Annotated[list[str] | None, typer.Argument(metavar="[FILE...]", help="Flows to offer and work on.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65_535, help="With 0, any that is free.")] = 8000,
    host: Annotated[str, typer.Option(help="Any address but loopback needs tokens.")] = "127.0.0.1",
    require_tokens: Annotated[bool, typer.Option("--require-tokens", help="Of your own requests too.")] = False,
    no_worker: Annotated[bool, typer.Option("--no-worker", help="Leave the work to other processes.")] = False,
    slots: SlotsOption = None,
    as_json: JsonOption = False,
    db: DbOption = None,
) -> None:
    """Serve the HTTP API and the web console, and work on runs."""
    with session(db, as_json, slots=0 if no_worker else slots) as terminal:
        from surefoot.server import create_app, peers, serving

        needs_tokens = require_tokens or not peers.is_loopback(host) or terminal.settings.profile == "production"
        app = create_app(_engine(terminal, files), require_tokens=needs_tokens)
        runtime = terminal._runtime
        app.state.offer()
        if needs_tokens and all(each["revokedAt"] for each in runtime.core.store.read(tokens.listed)):
            terminal.progress.print("Every request needs a token, and there is none yet. Run: surefoot token create")
        logging.getLogger("surefoot").setLevel(logging.INFO)
        with serving.bind(host, port) as listener, catching_stop_signals(runtime) as stop:
            url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
            runtime.work()
            with serving.serving(app, listener):
                terminal.progress.print(f"Surefoot is serving on {url} (API: {url}/docs)")
                if not needs_tokens:
                    link = f"{url}/#token={app.state.auth.make_link_token()}"
                    said = f"Through a proxy or as another user, sign in as an admin until this server stops: {link}"
                    terminal.progress.print(render.text(said), soft_wrap=True)
                wait_for(Future(), stop)
                terminal._say_stopping()
            runtime.stop_working(stop.hurry)
        terminal.emit({"url": url}, "The server has stopped.")


def mcp(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="The flows to offer as tools.")],
    wait: Annotated[float, typer.Option(min=0, help="Seconds that a tool waits for its run to end.")] = 45,
    as_json: JsonOption = False,
    db: DbOption = None,
) -> None:
    """Offer flows as tools to an assistant, over MCP on standard input and output."""
    # Standard output is the protocol's, so whatever flows print goes to standard error.
    with session(db, as_json=True) as terminal:
        require_extra("mcp", "mcp", "surefoot mcp")
        from surefoot.server.mcp_tools import serve_over_stdio

        engine = _engine(terminal, files)
        terminal._runtime.work()
        with contextlib.suppress(KeyboardInterrupt):
            asyncio.run(serve_over_stdio(engine, engine._flows, wait, terminal._out))


@token.command()
def create(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Whose it is. The audit shows this.")] = None,
    role: Annotated[Role, typer.Option(case_sensitive=False)] = Role.VIEWER,
    as_json: JsonOption = False,
    db: DbOption = None,
) -> None:
    """Make a token. It is shown only now."""
    with session(db, as_json) as terminal:
        made = terminal._runtime.apply(lambda txn: tokens.create(txn, name, role))
        terminal.progress.print(render.text(f'Token "{made["name"]}" has the role {role}. It is not shown again.'))
        terminal.emit(made, made["token"])


@token.command("list")
def list_tokens(as_json: JsonOption = False, db: DbOption = None) -> None:
    """List tokens, without their values."""
    with session(db, as_json) as terminal:
        found = terminal._runtime.core.store.read(tokens.listed)
        rows = render.table("Id", "Name", "Role", "Created", "Revoked")
        for each in found:
            rows.add_row(*map(render.text, each.values()))
        terminal.emit(found, rows if found else "No tokens.")


@token.command()
def revoke(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A token's name or id.")],
    as_json: JsonOption = False,
    db: DbOption = None,
) -> None:
    """Stop a token working, at once."""
    with session(db, as_json) as terminal:
        revoked = terminal._runtime.apply(lambda txn: tokens.revoke(txn, name))
        terminal.emit(revoked, render.text(f'Token "{revoked["name"]}" is revoked.'))
