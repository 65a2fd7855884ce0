"""A verification as JUnit XML, for CI."""

import re
from collections.abc import Callable
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from trajstore_replay.text.display import printable
from trajstore_replay.verdict.qualified import qualifiers, verdict_text
from trajstore_schemas.integrity import Verification


def write_junit(verification: Verification, path: Path, mask: Callable[[str], str]) -> None:
    """A case for each trial, and one for the store. Whatever makes `verify` exit non-zero fails a case.

    A qualified pass is a skipped case: the only state in JUnit that is neither green nor a failure.
    """
    suite = Element("testsuite", name="trajstore verify")
    store = SubElement(suite, "testcase", classname="trajstore", name="store integrity")
    if problems := verification.integrity.problems:
        lines = [f"{problem.stream or problem.store}, event {problem.seq}: {problem.problem}" for problem in problems]
        SubElement(store, "error", message="the store is damaged").text = _xml("\n".join(lines))
    elif not verification.trials:
        SubElement(store, "failure", message="the store holds no trial")
    for trial in verification.trials:
        case = SubElement(suite, "testcase", classname=_xml(trial.task or "trial"), name=_xml(trial.trial))
        message = _xml(f"{verdict_text(trial.verdict, trial.notes)} ({trial.basis}): {trial.reason}")
        details = _xml("\n".join(f"{name}: {detail}" for name, detail in trial.details.items()))
        if trial.ok and qualifiers(trial.verdict, trial.notes):
            SubElement(case, "skipped", message=message).text = f"{message}\n{details}".strip()
        elif trial.ok:
            SubElement(case, "system-out").text = f"{message}\n{details}".strip()
        else:
            kind = " ".join([trial.verdict, *trial.violations])
            SubElement(case, "failure", message=message, type=kind).text = f"{message}\n{details}".strip()
    counted = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    for attribute, tag in counted.items():
        suite.set(attribute, str(len(suite.findall(tag))))
    for element in suite.iter():
        element.text = element.text and _without_secrets(element.text, mask)
        for key in element.attrib.keys() & {"classname", "message"}:
            element.set(key, _without_secrets(element.attrib[key], mask))
    root = Element("testsuites")
    root.append(suite)
    indent(root)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _without_secrets(text: str, mask: Callable[[str], str]) -> str:
    """A word that was cut short goes too, since part of a secret cannot be recognised."""
    return mask(re.sub(r"(?<![^\s`])[^\s`]+…", "…", text))


def _xml(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))
