"""What users install is what was tested: nothing needed is left out of the package."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests import servers

ROOT = Path(__file__).resolve().parents[1]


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
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin/npm").symlink_to(shutil.which("false"))
        monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    run(sys.executable, "-m", *install.split(), "-c", ROOT / "constraints.txt", source(tmp_path))
    json.loads(run("env/bin/surefoot", "demo", "--json"))
    assert [path.name for path in sorted(tmp_path.glob("reports/*/report.*"))] == ["report.html", "report.md"]
    assert list(tmp_path.glob("env/lib/*/site-packages/surefoot/py.typed"))
    assert ("./assets/" if source is wheel else "make console") in run("env/bin/python", "-c", SHOW_HOME)
