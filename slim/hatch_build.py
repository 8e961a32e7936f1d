"""Builds the slim distribution from the whole project's source and metadata. pyproject.toml says what it takes."""

import tempfile
import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement

# A source archive cannot reach outside itself, so it carries the whole project's files in this folder.
_CARRIED = "whole"
_STAND_IN = '''"""This package is not in the slim distribution."""

from surefoot.extras import left_out

raise left_out("{}")
'''


def _whole(root: str) -> Path:
    return carried if (carried := Path(root, _CARRIED)).is_dir() else Path(root).parent


class SlimMetadata(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        whole = tomllib.loads((_whole(self.root) / "pyproject.toml").read_text(encoding="utf-8"))["project"]
        versioned = {Requirement(each).name: each for each in whole["dependencies"]}
        metadata.update({field: whole[field] for field in metadata["dynamic"]})
        # Only the server reads these.
        del metadata["entry-points"]["surefoot.applications"]
        metadata["dependencies"] = [versioned[name] for name in self.config["dependencies"]]
        metadata["optional-dependencies"] = {
            **{extra: whole["optional-dependencies"][extra] for extra in self.config["shared-extras"]},
            **{extra: [versioned[name] for name in names] for extra, names in self.config["extras"].items()},
        }


class SlimFiles(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise ValueError("The slim distribution cannot be editable. Leave out -e, or install the folder above it.")
        whole, left_out, included = _whole(self.root), self.config["left-out"], build_data["force_include"]
        is_archive, source = self.target_name == "sdist", whole / "src"
        for file in (source / "surefoot").rglob("*"):
            inside = file.relative_to(source)
            if file.is_file() and inside.parts[1] not in left_out and "__pycache__" not in inside.parts:
                included[str(file)] = f"{_CARRIED}/src/{inside}" if is_archive else str(inside)
        if is_archive:
            included |= {str(whole / name): f"{_CARRIED}/{name}" for name in ("pyproject.toml", "LICENSE")}
            return
        build_data["extra_metadata"][str(whole / "LICENSE")] = "LICENSE"
        self._scratch = tempfile.TemporaryDirectory()
        for package, words in left_out.items():
            (stand_in := Path(self._scratch.name, package)).write_text(_STAND_IN.format(words))
            included[str(stand_in)] = f"surefoot/{package}/__init__.py"
