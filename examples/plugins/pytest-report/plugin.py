"""Turns pytest's output into progress, an annotation for each failed test, and a diagnosis."""

import re

from wit_world import exports
from wit_world.exports import parser
from wit_world.exports.metadata import Manifest
from wit_world.imports.triggers import Needle, Trigger, Trigger_Needle

PROGRESS = re.compile(r"\[ *(\d+)%\]$")
FAILED = re.compile(r"FAILED (\S+?)::(.+)")
MISSING_MODULE = re.compile(r"^E +ModuleNotFoundError: No module named '([\w.]+)'", re.MULTILINE)


def read(line: str) -> parser.Event | None:
    if failed := FAILED.match(line):
        return parser.Event_Annotation(parser.Annotation(parser.Level.ERROR, failed[2], file=failed[1], line=None))
    if progress := PROGRESS.search(line):
        return parser.Event_Progress(parser.Progress("pytest", done=min(int(progress[1]), 100), total=100))
    return None


class Metadata(exports.Metadata):
    def describe(self) -> Manifest:
        return Manifest("pytest-report", "0.1.0", "Reads pytest's progress and failures", settings=[], globs=[])


class Parser(exports.Parser):
    def wants(self) -> parser.Interests:
        needles: list[Trigger] = [Trigger_Needle(Needle(text, also=None, following=0)) for text in ("%]", "FAILED ")]
        return parser.Interests(output=needles, failure=True)

    def parse(self, lines: str) -> list[parser.Sighting]:
        events = enumerate(map(read, lines.split("\n")))
        return [parser.Sighting(number, event) for number, event in events if event]

    def finish(self, failure: parser.Failure | None) -> list[parser.Event]:
        missing = MISSING_MODULE.search(failure.tail) if failure else None
        if not missing:
            return []
        print(f"pytest could not import {missing[1]}")
        diagnosis = parser.Diagnosis(
            problem="missing-module",
            subject=missing[1],
            cause=f"the tests import {missing[1]}, which is not installed",
            fix="install the project's test dependencies before running pytest",
            variables=[],
            remedy=None,
        )
        return [parser.Event_Diagnosis(diagnosis)]
