"""A batch's report as JUnit XML, for CI servers."""

import re
from collections import Counter
from xml.etree import ElementTree

from surefoot.cases.replies import Batch, CaseResult, Place
from surefoot.worker.replay.case_runs import Verdict

# XML cannot hold these even as references.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ELEMENTS: dict[str | None, str | None] = {
    Verdict.PASSED: None,
    Verdict.FAILED_STEP: "failure",
    Verdict.WRONG_RESULT: "failure",
    Verdict.NOT_RUN: "skipped",
    None: "skipped",
}


def as_junit(report: Batch) -> bytes:
    """The report as JUnit XML. A case that could not run to its end counts as an error, and not as a failure."""
    tags = [_ELEMENTS.get(case["verdict"], "error") for case in report["cases"]]
    counts, flow = Counter(tags), _text(report["flow"])
    totals = {"tests": len(tags), "failures": counts["failure"], "errors": counts["error"]}
    shared = {name: str(count) for name, count in totals.items()} | {"name": flow, "time": _seconds(report)}
    root = ElementTree.Element("testsuites", shared)
    suite = ElementTree.SubElement(root, "testsuite", shared, skipped=str(counts["skipped"]))
    for case, tag in zip(report["cases"], tags, strict=True):
        test = ElementTree.SubElement(suite, "testcase", classname=flow, name=_text(case["name"]), time=_seconds(case))
        if tag is not None:
            message = _text(case["message"] or "It has no verdict: the batch was stopped.")
            outcome = ElementTree.SubElement(test, tag, message=message.partition("\n")[0])
            if tag != "skipped":
                outcome.set("type", str(case["verdict"]))
                outcome.text = message + _place(case["failedAt"])
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _place(where: Place | None) -> str:
    if where is None:
        return ""
    return f"\nIn run {where['runId']}" + (f', step "{_text(where["path"])}".' if where["path"] else ".")


def _seconds(timed: Batch | CaseResult) -> str:
    return f"{timed['durationSeconds'] or 0:.3f}"


def _text(text: str) -> str:
    return _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], text)
