#!/usr/bin/env python3
"""Print a large plan JSON, grown from the real plan in tests/fixtures/incidents/volume-rename.

usage: big-plan.py RESOURCES RENAMED

RESOURCES volumes exist. RENAMED of them move to a new name and key, and differ
from one another only in their tags. The rest are unchanged.
"""
import json
import sys
from pathlib import Path
from typing import Any

total, renamed = map(int, sys.argv[1:3])
plan = json.loads((Path(__file__).parent.parent / "tests/fixtures/incidents/volume-rename/plan.json").read_text())
gone, new = (
    next(c for c in plan["resource_changes"] if c["change"]["actions"] == [action])
    for action in ("delete", "create")
)


def instance(name: str, key: int | str) -> dict[str, Any]:
    address = f"aws_ebs_volume.{name}[{json.dumps(key)}]"
    return {"address": address, "name": name, "index": key}


def values(side: dict[str, Any], number: int) -> dict[str, Any]:
    tags = {"Name": f"volume-{number}"}
    identity = {"id": f"vol-{number:017x}"} if side.get("id") else {}
    zone = {"availability_zone": "us-east-1a"}
    return side | zone | identity | {"tags": tags, "tags_all": tags}


stored = plan["prior_state"]["values"]["root_module"]["resources"][0]
changes, prior, planned = [], [], []
for number in range(total):
    before = values(gone["change"]["before"], number)
    old = instance("old" if number < renamed else "kept", number)
    prior.append(stored | old | {"values": before})
    if number < renamed:
        moved = instance("new", f"k{number * 7919 % 1000003}")
        after = values(new["change"]["after"], number)
        changes.append(gone | old | {"change": gone["change"] | {"before": before}})
        changes.append(new | moved | {"change": new["change"] | {"after": after}})
        planned.append(stored | moved | {"values": after})
    else:
        same = {"actions": ["no-op"], "before": before, "after": before, "after_unknown": {}}
        changes.append(new | old | {"change": new["change"] | same})
        planned.append(prior[-1])

plan["resource_changes"] = changes
plan["prior_state"]["values"]["root_module"]["resources"] = prior
plan["planned_values"]["root_module"]["resources"] = planned
plan.pop("resource_drift", None)
print(json.dumps(plan, separators=(",", ":")))
