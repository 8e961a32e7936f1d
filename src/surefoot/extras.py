"""Optional parts, and the line that installs one, for the whole distribution and the slim one."""

import importlib.util
import json
import shlex
from functools import cache
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote, urlsplit

from surefoot.model.errors import InputError

_WHOLE, _SLIM = "surefoot", "surefoot-slim"
# The slim distribution's folder in the repository.
_SLIM_FOLDER = "slim"
# What the whole always has, and the slim has as extras: the words for each, and the modules that it needs.
_PARTS = {
    "ai": ("Calling a model", ("genai_prices", "httpx2", "openai")),
    "http": ("Sending an HTTP request", ("httpx2",)),
    "metrics": ("Serving metrics", ("prometheus_client",)),
    "script": ("The script step", ("pydantic_monty",)),
    "sql": ("Running SQL on your own database", ("sqlalchemy",)),
}


class MissingPart(InputError, ImportError):
    """Importing something that is not installed. The message ends with the line that installs it."""

    def __str__(self) -> str:
        # ImportError would give the message as it was before its command was added.
        return str(self.args[0])


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Raise InputError, with the line that installs Surefoot's `extra`, unless `module` can be imported.

    `purpose` starts the message, as in `require_extra("pdf", "weasyprint", "Writing a PDF")`.
    """
    if importlib.util.find_spec(module) is None:
        raise InputError(f'{purpose} needs the "{extra}" extra.').with_command(_remedy(extra))


def require_part(extra: str) -> None:
    """Like `require_extra`, for a part that only the slim distribution can lack."""
    purpose, modules = _PARTS[extra]
    if not all(map(importlib.util.find_spec, modules)) and is_slim():
        raise MissingPart(f'{purpose} needs the "{extra}" extra.').with_command(_remedy(extra))


def left_out(part: str) -> MissingPart:
    """The error for a part whose code is not in the slim distribution."""
    return MissingPart(f"{part} needs the whole of Surefoot, and this is the slim install.").with_command(_remedy())


def is_slim() -> bool:
    return distribution().name == _SLIM


@cache
def distribution() -> metadata.Distribution:
    """The installed one. If both are, the whole has been installed over the slim."""
    return next(iter(metadata.distributions(name=_WHOLE)), None) or metadata.distribution(_SLIM)


def _remedy(extra: str | None = None) -> str:
    if not is_slim() or extra in distribution().metadata.get_all("Provides-Extra", ()):
        return f"Install it with: pip install {_source(distribution().name, extra)}"
    # The two own the same files, so the slim one goes first.
    return f"Install it with: pip uninstall -y {_SLIM} && pip install {_source(_WHOLE, extra)}"


def _source(name: str, extra: str | None) -> str:
    """Never the bare name: Surefoot is on no index, and a package of that name would be a stranger's."""
    origin = json.loads(distribution().read_text("direct_url.json") or "{}")
    url, folder, extras = origin.get("url", ""), origin.get("subdirectory", ""), f"[{extra}]" if extra else ""
    is_local = url.startswith("file:") and "vcs_info" not in origin
    if is_local:
        url, folder = str(Path(unquote(urlsplit(url).path), folder)), ""
    if name != distribution().name:
        # The whole lies one folder above the slim. A built archive does not say where that is.
        if folder:
            folder = folder.rstrip("/").removesuffix(_SLIM_FOLDER).rstrip("/")
        else:
            url = str(Path(url).parent) if "dir_info" in origin else ""
    if not url:
        url, is_local = "/path/to/surefoot" + (f"/{_SLIM_FOLDER}" if name == _SLIM else ""), True
    if is_local:
        return ("-e " if origin.get("dir_info", {}).get("editable") else "") + shlex.quote(url + extras)
    if vcs := origin.get("vcs_info"):
        # The same commit, so that adding a part never upgrades the engine, and with it the database.
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    return shlex.quote(f"{name}{extras} @ {url}" + (f"#subdirectory={folder}" if folder else ""))
