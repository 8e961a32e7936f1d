import runpy
from pathlib import Path

from surefoot import Flow

IMPORTS = "import functools, importlib, os, pathlib, subprocess, sys, threading, jinja2\nfrom concurrent import futures"


def started(source, *steps, cache=True):
    """Loads a program afresh, as a restart does. Its steps run one after the other."""
    Path("program.py").write_text(f"{IMPORTS}\ncalls = []\n{source}\n")
    program, flow = runpy.run_path("program.py"), Flow("program")
    for before, name in zip((None, *steps), steps, strict=False):
        flow.add(name, program[name], cache=name != "uncached" and cache, after=[before] if before else [])
    return flow, program["calls"]
