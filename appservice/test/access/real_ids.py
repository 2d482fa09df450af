"""A hook for Schemathesis. In three requests of four, it puts real ids in place of the generated ones."""

import json
import os
import random
from pathlib import Path
from typing import Any

import schemathesis

REAL = json.loads(Path("real.json").read_text())
chance = random.Random(os.environ.get("FUZZ_SEED", "1"))


@schemathesis.hook
def before_call(ctx: schemathesis.HookContext, case: schemathesis.Case[Any], kwargs: dict[str, Any]) -> None:
    # A request that waits would only slow the run.
    if case.query and "wait" in case.query:
        case.query["wait"] = 0
    # The Commons would post to a generated address, so one that it might take is always replaced.
    body: Any = case.body
    if hasattr(body, "keys") and str(body.get("url")).lower().startswith("http"):
        body["url"] = REAL["url"][0]
    if chance.random() < 0.25:
        return
    parts: list[Any] = [case.path_parameters, case.query, case.body]
    for part in parts:
        for name in [name for name in REAL if name in part] if hasattr(part, "keys") else []:
            part[name] = chance.choice(REAL[name])
