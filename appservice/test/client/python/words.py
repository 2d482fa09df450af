"""Prints the prompts for some items, and what is left of some replies. The argument is a JSON file of both."""

import asyncio
import json
import sys
from collections.abc import AsyncIterator
from pathlib import Path
from unittest.mock import Mock

from consciousness_commons import prompt_for
from consciousness_commons._advice import without_report
from consciousness_commons._text import whole_of

given = json.loads(Path(sys.argv[1]).read_bytes())


async def in_pieces(text: str, size: int) -> AsyncIterator[str]:
    for at in range(0, len(text), size):
        yield text[at : at + size]


def read(reply: str, size: int | None) -> dict[str, object]:
    work = Mock()
    left = without_report(given["advised"], work, in_pieces(reply, size) if size else reply)
    text = asyncio.run(whole_of(left or ""))
    return {"text": text, "used": work.annotate.call_args.kwargs["patterns_used"] if work.annotate.called else []}


prompts = [prompt_for(item) for item in given["items"]]
reports = [[read(reply, size) for size in (None, 1, 7)] for reply in given["replies"]]
print(json.dumps({"prompts": prompts, "reports": reports}))
