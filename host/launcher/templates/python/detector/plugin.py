"""Reads a Runfile, in which each line is `ROLE: COMMAND`."""

from componentize_py_types import Ok
from wit_world import exports
from wit_world.exports.detect import Goal
from wit_world.exports.metadata import Manifest
from wit_world.imports import repository
from wit_world.imports.findings import Command, Evidence, Project, Report


class Metadata(exports.Metadata):
    def describe(self) -> Manifest:
        return Manifest("NAME-OF-PLUGIN", "0.1.0", "Say here what the plugin does", settings=[], globs=["Runfile"])


class Detect(exports.Detect):
    def detect(self, goal: Goal, earlier: Report) -> Report:
        report = Report(
            projects=[], pins=[], services=[], variables=[], remotes=[], warnings=[], removals=[], details=[]
        )
        [runfile] = repository.read(["Runfile"])
        if goal == Goal.EVERYTHING and isinstance(runfile, Ok):
            project = Project(".", "runfile", None, runtimes=[], commands=[], endpoint=None, evidence=[], details=[])
            for number, line in enumerate(runfile.value.split("\n"), start=1):
                role, _, run = line.partition(":")
                if role in ("install", "start", "test"):
                    project.commands.append(Command(role, run.strip(), Evidence("Runfile", number)))
            report.projects.append(project)
        return report
