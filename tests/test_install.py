"""What users install is what was tested: nothing needed is left out of the package."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from tests import servers

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(autouse=True)
def few_certificates():
    """Installers need the machine's own."""


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    if not shutil.which("npm"):
        servers.missing("Node.js")
    run(sys.executable, "-m", "build", "--installer", "uv", "--outdir", folder / "dist", ROOT)
    return next((folder / "dist").glob("*.whl"))


def git_url(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+file://{ROOT}"


def without_the_console(folder, monkeypatch):
    (folder / "bin").mkdir()
    (folder / "bin/npm").symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", str(folder / "bin"), prepend=os.pathsep)


SHOW_HOME = """
import asyncio, re, httpx2
from surefoot import Engine
from surefoot.server import create_app

async def main():
    client = httpx2.AsyncClient(transport=httpx2.ASGITransport(create_app(Engine())), base_url="http://127.0.0.1")
    print(page := (await client.get("/")).text)
    for asset in re.findall(r'"\\.(/assets/.*?)"', page):
        (await client.get(asset)).raise_for_status()

asyncio.run(main())
"""


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("source", "install"),
    [(wheel, "uv pip install --python env/bin/python"), (git_url, "pip --python env/bin/python install --no-compile")],
    ids=["wheel with uv", "git with pip"],
)
def test_the_base_install_runs_the_demo_outside_the_checkout(tmp_path, monkeypatch, source, install):
    if source is git_url:  # also where Node is too broken to build the console
        without_the_console(tmp_path, monkeypatch)
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    run(sys.executable, "-m", *install.split(), "-c", ROOT / "constraints.txt", source(tmp_path))
    json.loads(run("env/bin/surefoot", "demo", "--json"))
    assert [path.name for path in sorted(tmp_path.glob("reports/*/report.*"))] == ["report.html", "report.md"]
    assert list(tmp_path.glob("env/lib/*/site-packages/surefoot/py.typed"))
    assert ("./assets/" if source is wheel else "make console") in run("env/bin/python", "-c", SHOW_HOME)


SLIM_FLOW = """
from pydantic import BaseModel
from surefoot import Context, Flow, Schema

class Order(BaseModel):
    item: str

flow = Flow("shop", schemas=[Schema("shop", [lambda db: db.execute("CREATE TABLE shop (item TEXT)")])])

@flow.step(cache=True)
def take(item: str) -> Order:
    return Order(item=item)

@flow.step
def save(ctx: Context, take: Order) -> int:
    return ctx.transact("save", lambda db: db.execute("INSERT INTO shop VALUES (:item)", dict(take)).rowcount)
"""
SLIM_YAML = """
name: greet
input: {who: {type: string}}
schedule: {cron: "0 3 * * *", input: {who: all}}
steps:
  nap: {use: sleep, with: {seconds: 0}}
  say: {use: value, after: nap, with: {text: "Hello {{ input.who }}"}}
"""
# Each module either imports, or names the part that it needs. Those that need an extra are reached behind its check.
IMPORT_ALL = """
import importlib, pkgutil, surefoot
from surefoot.extras import MissingPart
for module in pkgutil.walk_packages(surefoot.__path__, "surefoot.", onerror=lambda _: None):
    try:
        module.name.endswith(("__main__", "_process")) or importlib.import_module(module.name)
    except MissingPart:
        pass
    except ModuleNotFoundError as error:
        print(error.name)
"""
BEHIND_A_CHECK = {"aio_pika", "httpx2", "opentelemetry", "prometheus_client", "psycopg", "redis"}


def install_line(*args):
    """The line that a refused command ends with."""
    done = subprocess.run(["env/bin/surefoot", *args], capture_output=True, text=True, check=False)
    said = done.stdout + done.stderr
    assert done.returncode in (1, 2) and "Traceback" not in said and "Install it with: " in said, said
    return said.partition("Install it with: ")[2].splitlines()[0]


def follow(line):
    """As a user would paste it, with uv in the place of pip, since it takes a fraction of the time."""
    for command in line.split(" && "):
        _, verb, *args = shlex.split(command)
        args = [*args, "-c", ROOT / "constraints.txt"] if verb == "install" else args[1:]
        run(sys.executable, "-m", "uv", "pip", verb, "--python", "env/bin/python", *args)


def flow_using(kind):
    Path(f"{kind}.yaml").write_text(f"name: one\nsteps:\n  one: {{use: {kind}}}\n")
    return f"{kind}.yaml"


@pytest.mark.timeout(600)
def test_the_slim_install_is_small_runs_flows_and_says_how_to_add_the_rest(tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    pip = (sys.executable, "-m", "pip", "--python", "env/bin/python")
    run(*pip, "install", "-c", ROOT / "constraints.txt", ROOT / "slim")
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    # With the bytecode that pip compiles.
    assert sum(file.stat().st_size for file in packages.rglob("*") if file.is_file()) < 40e6

    assert "research" in run("env/bin/surefoot", "--help")
    assert run("env/bin/surefoot", "--version") == f"surefoot {metadata.version('surefoot')}\n"
    Path("shop.py").write_text(SLIM_FLOW)
    Path("greet.yaml").write_text(SLIM_YAML)
    shop = json.loads(run("env/bin/surefoot", "run", "shop.py", "--input", '{"item": "rope"}', "--json"))
    assert shop["output"] == {"save": 1}
    assert "Hello you" in run("env/bin/surefoot", "run", "greet.yaml", "--input", '{"who": "you"}')
    run("env/bin/surefoot", "case", "add", "shop.py", "rope", "--from-run", shop["id"])
    for command in (["case", "run", "shop.py"], ["doctor"], ["why", shop["id"]], ["schema"]):
        run("env/bin/surefoot", *command)
    assert set(run("env/bin/python", "-c", IMPORT_ALL).split()) <= BEHIND_A_CHECK

    whole = f"pip uninstall -y surefoot-slim && pip install {shlex.quote(str(ROOT))}"
    for command in (["serve"], ["kb", "search", "--help"], ["demo"], ["worker", "--for-server"]):
        assert install_line(*command) == whole
    assert install_line("run", flow_using("search")) == whole
    Path("asks.py").write_text("from surefoot import ai")
    for extra, command in [
        ("ai", ["run", "asks.py"]),
        ("ai", ["run", flow_using("llm")]),
        *((kind, ["check", flow_using(kind)]) for kind in ("http", "script", "sql")),
        ("metrics", ["worker", "shop.py", "--metrics-port", "1"]),
        ("postgres", ["db", "copy", "--to", "postgresql:///jobs"]),
    ]:
        assert install_line(*command) == f"pip install {shlex.quote(f'{ROOT}/slim[{extra}]')}"


@pytest.mark.timeout(600)
def test_the_lines_that_a_slim_install_from_git_gives_install_the_missing_parts(tmp_path, monkeypatch):
    without_the_console(tmp_path, monkeypatch)
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    follow(f"pip install 'surefoot-slim @ {git_url(tmp_path)}#subdirectory=slim'")
    Path("sum.yaml").write_text("name: sum\nsteps:\n  sum: {use: script, with: {code: 20 + 22}}\n")
    follow(install_line("run", "sum.yaml"))
    assert json.loads(run("env/bin/surefoot", "run", "sum.yaml", "--json"))["output"] == {"sum": 42}
    follow(install_line("kb", "list"))
    assert json.loads(run("env/bin/surefoot", "kb", "list", "--json")) == []
