"""Starts a step at each Gradle task."""

import re

from wit_world import exports
from wit_world.exports.metadata import Manifest
from wit_world.exports.parser import Event, Event_Step, Failure, Interests, Sighting
from wit_world.imports.triggers import Needle, Trigger_Needle

TASK = re.compile(r"> Task :(\S+)")


class Metadata(exports.Metadata):
    def describe(self) -> Manifest:
        return Manifest("NAME-OF-PLUGIN", "0.1.0", "Say here what the plugin does", settings=[], globs=[])


class Parser(exports.Parser):
    def wants(self) -> Interests:
        return Interests(output=[Trigger_Needle(Needle("> Task :", also=None, following=0))], failure=False)

    def parse(self, lines: str) -> list[Sighting]:
        tasks = enumerate(map(TASK.match, lines.split("\n")))
        return [Sighting(number, Event_Step(task[1])) for number, task in tasks if task]

    def finish(self, failure: Failure | None) -> list[Event]:
        return []
