from pathlib import Path

from surefoot import Flow

IMPORTS = "import functools, importlib, os, pathlib, subprocess, sys, threading, jinja2\nfrom concurrent import futures"


def loaded(source):
    """A program's variables, loaded afresh as after a restart."""
    file = str(Path("program.py").absolute())
    program = {"__name__": "program", "__file__": file, "calls": []}
    exec(compile(f"{IMPORTS}\n{source}\n", file, "exec"), program)
    return program


def started(source, *steps, cache=True):
    """A flow of the program's steps, one after the other, and the list that it counts its calls in."""
    program, flow = loaded(source), Flow("program")
    for before, name in zip((None, *steps), steps, strict=False):
        flow.add(name, program[name], cache=name != "uncached" and cache, after=[before] if before else [])
    return flow, program["calls"]
