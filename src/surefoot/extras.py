"""Optional parts, and the line that installs one."""

import importlib.util
import json
import shlex
from importlib import metadata
from urllib.parse import unquote, urlsplit

from surefoot.model.errors import InputError


def require_extra(extra: str, module: str, purpose: str) -> None:
    if importlib.util.find_spec(module) is None:
        missing = InputError(f'{purpose} needs the "{extra}" extra.')
        raise missing.with_command(f"Install it with: pip install {_source(extra)}")


def _source(extra: str) -> str:
    # Never the bare name: Surefoot is on no index, and a package of that name would be a stranger's.
    origin = json.loads(metadata.distribution("surefoot").read_text("direct_url.json") or "{}")
    parts = urlsplit(origin.get("url", "file:///path/to/surefoot"))
    if "vcs_info" in origin or parts.scheme != "file":
        scheme = f"{origin['vcs_info']['vcs']}+" if "vcs_info" in origin else ""
        return shlex.quote(f"surefoot[{extra}] @ {scheme}{parts.geturl()}")
    editable = "-e " if origin.get("dir_info", {}).get("editable") else ""
    return editable + shlex.quote(f"{unquote(parts.path)}[{extra}]")
