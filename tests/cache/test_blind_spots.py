"""A step whose output depends on something that no key can cover is computed each time, and says why."""

import contextvars
from pathlib import Path

import pytest

from surefoot import Flow
from tests.cache.programs import started

UNSEEN = {
    "subprocess.check_output": "def text(): return subprocess.check_output(['sh', '-c', 'cat *.xml'], text=True)[1:4]",
    "subprocess.run": "from subprocess import run as go\n"
    "def text(): return go('cat *.xml', shell=True, capture_output=True, text=True).stdout[1:4]",
    "lxml.etree.parse": "def text():\n from lxml import etree\n return etree.parse('p.xml').getroot().tag",
    "computed name": "def text(a='path'): return importlib.import_module(a + 'lib').Path('p.xml').read_text()[1:4]",
}


@pytest.mark.parametrize("cause", UNSEEN)
async def test_a_step_that_depends_on_what_cannot_be_seen_is_not_cached(engine, cause, caplog):
    flow, _ = started(f"{UNSEEN[cause]}\ndef ask(): return text()", "ask")
    for text in ("old", "new"):
        Path("p.xml").write_text(f"<{text}/>")
        assert await engine.run(flow) == {"ask": text}
    assert "program.ask is not cached" in caplog.text and cause in caplog.text and '"version"' in caplog.text


async def test_an_object_whose_content_cannot_be_read_is_named(engine, caplog):
    for text in ("old", "new"):
        flow, _ = started(f"from lxml import etree\nP = etree.XML('<{text}/>')\ndef ask(): return P.tag", "ask")
        assert await engine.run(flow) == {"ask": text}
    assert "lxml.etree._Element" in caplog.text


async def test_a_step_that_runs_a_flow_by_itself_is_not_cached(engine):
    for text in ("old", "new"):
        source = f"import surefoot\nF = surefoot.Flow('inner')\nF.add('a', lambda: '{text}')\n"
        flow, _ = started(source + "def ask(): return F.run(db='sqlite:///inner.db')['a']", "ask")
        assert await engine.run(flow) == {"ask": text}


async def test_with_a_version_such_a_step_is_cached_until_the_version_changes(engine):
    source, outputs = UNSEEN["subprocess.run"] + "\ndef ask(): return text()", []
    for text, version in (("old", 1), ("new", 1), ("new", 2)):
        Path("p.xml").write_text(f"<{text}/>")
        outputs.append((await engine.run(started(source, "ask", cache={"version": version})[0]))["ask"])
    assert outputs == ["old", "old", "new"]


async def test_a_step_does_not_see_the_context_variables_of_whoever_started_its_run(engine):
    """That is why only a variable's default is in the key."""
    tone, flow = contextvars.ContextVar("tone", default="plain"), Flow("toned")
    flow.add("ask", lambda: tone.get(), cache=True)
    tone.set("rude")
    assert await engine.run(flow) == {"ask": "plain"}
