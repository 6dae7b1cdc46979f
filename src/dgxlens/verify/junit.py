"""Verdicts ▶ JUnit XML: a suite for each server, a case for each probe."""

import re
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from dgxlens.records.verdict import ProbeResult, Result, Verdict

_NOT_FOR_XML = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def junit(verdicts: Iterable[Verdict], errors: Iterable[tuple[str, str]] = ()) -> str:
    """In ASCII. A probe that is inconclusive, or failed and is only advisory, is skipped.

    `errors` name the servers that have no verdict, and say why.
    """
    root = Element("testsuites", name="dgxlens verify")
    root.extend(map(_suite, verdicts))
    root.extend(_suite_in_error(name, why) for name, why in errors)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root).decode()}'


def _suite(verdict: Verdict) -> Element:
    failures, passes = (
        len(verdict.having(Result.FAIL)),
        sum(probe.result is Result.PASS for probe in verdict.probes),
    )
    suite = Element(
        "testsuite",
        name=_text(verdict.host or verdict.url),
        tests=str(len(verdict.probes)),
        failures=str(failures),
        errors="0",
        skipped=str(len(verdict.probes) - failures - passes),
        time=f"{verdict.duration_ms / 1000:.3f}",
        timestamp=f"{verdict.started_at:%Y-%m-%dT%H:%M:%S}",
    )
    properties = SubElement(suite, "properties")
    for name in ("result", "model", "release", "probe_set"):
        SubElement(properties, "property", name=name, value=_text(getattr(verdict, name) or ""))
    suite.extend(map(_case, verdict.probes))
    unchecked = (f"Not checked: {each}" for each in verdict.unchecked)
    SubElement(suite, "system-out").text = _text("\n".join([verdict.summary, *unchecked]))
    return suite


def _suite_in_error(name: str, why: str) -> Element:
    suite = Element("testsuite", name=_text(name), tests="1", failures="0", errors="1", skipped="0")
    case = SubElement(suite, "testcase", name="verdict", classname="dgxlens.verify")
    SubElement(case, "error", message=_text(why)).text = _text(why)
    return suite


def _case(probe: ProbeResult) -> Element:
    case = Element(
        "testcase",
        name=_text(probe.name),
        classname="dgxlens.verify",
        time=f"{probe.duration_ms / 1000:.3f}",
    )
    if probe.result is not Result.PASS:
        is_failure = probe.result is Result.FAIL and not probe.advisory
        why = SubElement(case, "failure" if is_failure else "skipped", message=_text(probe.message))
        if is_failure:
            why.set("type", probe.kind or "")
        why.text = _text("\n".join(f"{label}: {text}" for label, text in probe.details()))
    return case


def _text(value: object) -> str:
    return _NOT_FOR_XML.sub(lambda found: found[0].encode("unicode_escape").decode(), str(value))
