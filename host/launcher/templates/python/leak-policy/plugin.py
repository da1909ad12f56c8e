"""Hides keys that begin with a prefix."""

import re

from wit_world import exports
from wit_world.exports.metadata import Manifest, Setting
from wit_world.exports.policy import Credential, Finding, Interests, Place, Place_Output, Verdict
from wit_world.imports import host
from wit_world.imports.triggers import Needle, Trigger, Trigger_Needle


def prefix() -> str:
    return host.setting("prefix") or ""


class Metadata(exports.Metadata):
    def describe(self) -> Manifest:
        settings = [Setting("prefix", "How the keys begin", default_value="acme_")]
        return Manifest("NAME-OF-PLUGIN", "0.1.0", "Say here what the plugin does", settings, globs=[])


class Policy(exports.Policy):
    def wants(self) -> Interests:
        triggers: list[Trigger] = [Trigger_Needle(Needle(prefix(), also=None, following=0))]
        return Interests(output=triggers, hand_over=triggers, files=[prefix()])

    def find(self, place: Place, lines: str) -> list[Credential]:
        key = re.compile(re.escape(prefix()) + "[A-Za-z0-9]{16,}")
        numbered = enumerate(lines.split("\n"))
        return [Credential(number, text, "company-key") for number, line in numbered for text in key.findall(line)]

    def judge(self, place: Place, findings: list[Finding]) -> list[Verdict]:
        verdict = Verdict.REDACT if isinstance(place, Place_Output) else Verdict.REFUSE
        return [verdict if finding.kind == "company-key" else Verdict.ALLOW for finding in findings]
