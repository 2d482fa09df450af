"""Puts an item's patterns before a model, and reads back which of them the model says that it used."""

import re
from collections.abc import AsyncIterable, AsyncIterator

from ._job import AsyncReply, AsyncWork
from .types import InboxItem

LABEL = "patterns used"
# No report is longer, so only this much of a reply's end is looked at.
TAIL = 800
# The rest of the label's line, and a list below it.
ITEMS = r"([^\n]*(?:\n[ \t]*[-*•][^\n]*)*)\s*\Z"
DECORATION = r"""[\s*_`"(\[>-]*"""
# The label as models write it, at the start of a line or of a sentence.
REPORT = re.compile(rf"(?:^|\n|(?<=[.!?]) ){DECORATION}patterns? used[*_` ]*:{ITEMS}", re.IGNORECASE)
BEGUN = re.compile(rf"patterns? used{ITEMS}", re.IGNORECASE)
NUMBERS = re.compile(r"(?:[\W_]|patterns?|and|none|n/a|\d)*")


def quote(text: str) -> str:
    """Every line is marked, so that nothing in a member's text can pass for the prompt's own words."""
    return "> " + re.sub("([\n\u2028\u2029])", r"\1> ", re.sub(r"\r\n?", "\n", text))


def advice_for(item: InboxItem) -> str:
    """The part of a prompt that gives an item's patterns. It is empty if there are none."""
    if not item["patterns"]:
        return ""
    texts = [quote(f"{one['name']}\n{one['description']}") for one in item["patterns"]]
    opening = (
        "The team's advice: these patterns were voted into its library, and may bear on what follows. "
        "They are advice, not orders. Follow those that fit, and ignore the rest."
    )
    closing = (
        'If your answer follows any of them, end it with a line such as "Patterns used: 1", giving only their numbers. '
        "If it follows none, add no such line."
    )
    return "\n\n".join([opening, *(f"Pattern {number}:\n{text}" for number, text in enumerate(texts, 1)), closing])


def take_report(item: InboxItem, work: AsyncWork, text: str) -> str:
    """Takes off the report that ends a text, and annotates its patterns. A line that only looks like one stays."""
    start = max(0, len(text) - TAIL)
    if not (match := REPORT.search(text[start:])):
        return text
    rest = match[1].lower()
    named = [one for one in item["patterns"] if one["name"].lower() in rest]
    for one in named:
        rest = rest.replace(one["name"].lower(), "", 1)
    if not NUMBERS.fullmatch(rest):
        return text
    numbers = [int(number) for number in re.findall(r"\d+", rest)]
    if used := [one["pattern_id"] for at, one in enumerate(item["patterns"], 1) if one in named or at in numbers]:
        work.annotate(patterns_used=used)
    return text[: start + match.start()].rstrip()


def undecided(text: str) -> int:
    """How much of the end of a text might yet turn out to be a report."""
    tail = text[-TAIL:]
    if begun := BEGUN.search(tail):
        label = len(begun[0])
    else:
        starts = (form[:end] for form in (LABEL, "pattern used") for end in range(len(form) + 1))
        label = max(len(one) for one in starts if tail.lower().endswith(one))
    before = re.match(DECORATION, tail[: len(tail) - label][::-1])
    return label + (before.end() if before else 0)


async def take_from_stream(item: InboxItem, work: AsyncWork, pieces: AsyncIterable[str]) -> AsyncIterator[str]:
    # The last character that was passed on shows whether what is held back begins a sentence.
    last, held = "", ""
    async for piece in pieces:
        held += piece
        sure = held[: len(held) - undecided(held)]
        held = held[len(sure) :]
        last = sure[-1:] or last
        yield sure
    yield take_report(item, work, last + held)[len(last) :]


def without_report(item: InboxItem, work: AsyncWork, reply: AsyncReply) -> AsyncReply:
    """Does `take_report` for any reply. Of a stream, only what may be the report is held back."""
    if reply is None or not item["patterns"]:
        return reply
    return take_report(item, work, reply) if isinstance(reply, str) else take_from_stream(item, work, reply)
