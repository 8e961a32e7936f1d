"""The Dockerfile's stages, replayed with a folder for each, so that no Docker engine is needed."""

import json
import os
import shlex
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tests import servers
from tests.test_compose import CHOSEN, services
from tests.test_install import ROOT, SHOW_HOME, run


@pytest.fixture(autouse=True)
def few_certificates():
    """Installers need the machine's own."""


def build_context(folder):
    """The last rule that matches a file, or a folder above it, decides."""
    rules = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if line and not line.startswith("#")]
    # Only what some rule lets in is searched, which spares a walk through every virtual environment.
    admitted = [path for rule in rules if rule.startswith("!") for path in ROOT.glob(rule[1:])]
    assert rules[0] == "*"
    matches = [(rule.startswith("!"), matching(rule.removeprefix("!"), admitted)) for rule in rules]
    for file in (each for path in admitted for each in (path, *path.rglob("*")) if each.is_file()):
        if next(is_let_in for is_let_in, paths in reversed(matches) if not paths.isdisjoint((file, *file.parents))):
            copy(file, folder / file.relative_to(ROOT))
    return folder


def matching(pattern, admitted):
    if pattern.startswith("**/"):
        return {each for path in admitted for each in path.glob(pattern)}
    return set(ROOT.glob(pattern))


def copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copytree(source, target, dirs_exist_ok=True) if source.is_dir() else shutil.copy(source, target)


@dataclass
class Stage:
    base: str
    root: Path
    workdir: str = "/"
    packages: list[str] = field(default_factory=list)
    owners: dict[str, str] = field(default_factory=dict)
    user: str = "root"
    entrypoint: list[str] = field(default_factory=list)

    def path(self, name):
        return self.root / str(Path(self.workdir, name)).lstrip("/")

    def run(self, program, *words):
        """What would change this machine is only noted."""
        inside = [self.path(word) if word.startswith("/") else word for word in words]
        if program == "npm" and self.base.startswith("node:"):
            run("env", "-C", self.path("."), "npm", *inside, "--prefer-offline")
        elif program == "pip" and self.base.startswith("python:"):
            # As in that image, there is no Node. The dependencies are this environment's, which has the same pins.
            pip = ["env", "PATH=/nowhere", sys.executable, "-m", "pip", *inside]
            run(*pip, "--no-deps", "--no-compile", "--target", self.path("/site"))
        elif program == "apt-get":
            self.path("/var/lib/apt/lists").mkdir(parents=True, exist_ok=True)
            self.packages += words
        elif program == "rm":
            run(program, *inside)
        elif program == "useradd":
            self.owners[f"/home/{words[-1]}"] = words[-1]
        else:
            assert (program, *words[:2]) == ("install", "-d", "-o"), f"{program} is not replayed in {self.base}"
            self.owners |= {word: words[2] for word in words if word.startswith("/")}


def build(folder):
    stages, context = {}, build_context(folder / "context")
    lines = (ROOT / "Dockerfile").read_text().replace("\\\n", " ").splitlines()
    for verb, rest in (line.split(" ", 1) for line in lines if line and not line.startswith("#")):
        words = shlex.split(rest)
        if verb == "FROM":
            stage = stages[words[-1]] = Stage(words[0], folder / f"stage{len(stages)}")
        elif verb == "WORKDIR":
            stage.workdir = rest
            stage.path(".").mkdir(parents=True, exist_ok=True)
        elif verb == "COPY":
            origin = stages[words.pop(0).removeprefix("--from=")].root if rest.startswith("--from=") else context
            for name in words[:-1]:
                copy(origin / name.lstrip("/"), stage.path(words[-1]))
        elif verb == "RUN":
            for command in rest.split("&&"):
                stage.run(*shlex.split(command))
        elif verb == "USER":
            stage.user = rest
        elif verb == "ENTRYPOINT":
            stage.entrypoint = json.loads(rest)
        else:
            assert verb == "CMD", f"{verb} is not replayed"
    return stage


@pytest.mark.timeout(600)
def test_the_image_builds_with_its_console_and_has_what_the_stack_needs(tmp_path, monkeypatch):
    if not shutil.which("npm"):
        servers.missing("Node.js")
    image = build(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(site := image.path("/site")))
    monkeypatch.setenv("PATH", str(site / "bin"), prepend=os.pathsep)
    assert run(sys.executable, "-c", "import surefoot; print(surefoot.__file__)").startswith(str(site))
    assert "./assets/" in run(sys.executable, "-c", SHOW_HOME)
    assert "research" in run(*image.entrypoint, "--help")

    # The packages with which this suite writes its PDFs.
    assert {"libpango-1.0-0", "libpangoft2-1.0-0", "libharfbuzz-subset0", "fonts-noto-cjk"} <= set(image.packages)
    volumes = [each["target"] for each in services(tmp_path, CHOSEN)["worker"]["volumes"] if each["type"] == "volume"]
    assert {image.owners.get(target) for target in volumes} == {image.user} != {"root"}
