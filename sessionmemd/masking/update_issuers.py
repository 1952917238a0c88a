"""Writes `issuers.jsonl` from the rules of Betterleaks, whose licence is in `issuers.LICENSE`.

betterleaks config show | python -m sessionmemd.masking.update_issuers
"""

import re
import sys
import tomllib
from collections.abc import Iterator
from typing import Any

import msgspec

from sessionmemd.masking.issuers import RULES_FILE, Rule

# These name no issuer. `secrets.py` has rules for the same, made for prose and shell commands.
_GENERAL = re.compile(r"generic-.*|curl-.*|private-key")
# Some rules only find a secret's companion, such as an account's name.
_SECRET_COMPANION = re.compile(r"secret|security-token|passphrase")
# In code a key ends at a quote or a space. In prose a comma or a bracket may follow it.
_END_IN_CODE = r"""(?:\\?['"\x60]|[\s;]|\\[nr]|$)"""
_END_IN_PROSE = r"(?:[^A-Za-z0-9]|$)"
_LEAST_ENTROPY = re.compile(r"""entropy\(finding\["secret"\]\) <=? ([\d.]+)""")


def convert(rules: list[dict[str, Any]]) -> Iterator[Rule]:
    for rule in rules:
        is_companion = rule.get("skipReport") and not _SECRET_COMPANION.search(rule["id"])
        if "path" in rule or is_companion or _GENERAL.fullmatch(rule["id"]):
            continue
        entropy = _LEAST_ENTROPY.search(rule.get("filter", ""))
        yield Rule(
            rule["id"],
            tuple(keyword.lower() for keyword in rule["keywords"]),
            rule["regex"].replace(_END_IN_CODE, _END_IN_PROSE),
            rule.get("valueGroup", 0),
            float(entropy[1]) if entropy else 0.0,
        )


if __name__ == "__main__":
    converted = convert(tomllib.load(sys.stdin.buffer)["rules"])
    RULES_FILE.write_bytes(msgspec.json.Encoder().encode_lines(converted))
