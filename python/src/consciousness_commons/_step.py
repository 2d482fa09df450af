"""The job of doing a step of a task."""

import asyncio
import contextlib
import functools
from collections.abc import Iterator
from typing import TypedDict

from ._errors import CommonsError, FinalError, has_code, is_pause, message_of
from ._job import AsyncReply, NextSteps, Turn
from ._text import storable, whole_of
from ._timing import retry_delay
from .types import ClaimStepInput, Task

REASON_LENGTH = 1000
# The service makes a preview from this much of each end of a result that it has only as a file.
END_LENGTH = 4000
# An earlier result of up to this size is put before the handler whole. A larger one stays a preview and a file.
READ_BYTES = 1024 * 1024


class Claim(TypedDict):
    task_id: str
    step: int
    claim_id: str


class StepJob:
    def __init__(self, turn: Turn, task: Task, step: int) -> None:
        self._turn = turn
        self._api = turn.api
        self._task = task
        self._mine: Claim = {"task_id": task["task_id"], "step": step, "claim_id": ""}
        self._attempts = 0
        self._has_ended = False
        self.step = self

    async def begin(self) -> bool:
        """Claims the step. If that is refused and the step opens again, it comes as a new inbox item."""
        await self._read_long_results()
        return await self._claim()

    async def _read_long_results(self) -> None:
        for earlier in self._task["steps"]:
            file = earlier["file"]
            if file and file["mime_type"].startswith("text/") and (file["size"] or READ_BYTES + 1) <= READ_BYTES:
                # A file that cannot be read keeps its preview and its address.
                with contextlib.suppress(CommonsError):
                    whole = await self._api.with_options(patience=0).get_file(message_id=file["message_id"])
                    earlier["result"], earlier["file"] = whole.decode(errors="replace"), None

    async def _claim(self) -> bool:
        mine = self._mine
        wanted: ClaimStepInput = {"task_id": mine["task_id"], "step": mine["step"], "lease": self._turn.lease}
        if mine["claim_id"]:
            wanted["resumes"] = mine["claim_id"]
        try:
            claim = await self._api.claim_step(**wanted)
        except CommonsError as error:
            if has_code(error, "conflict", "not_found"):
                return False
            raise
        mine["claim_id"] = claim["claim_id"]
        self._attempts = self._attempts or claim["attempts"]
        return True

    @contextlib.contextmanager
    def _ending(self) -> Iterator[None]:
        """While this turn ends the step, a renewal must not take that for a loss, or claim the step again."""
        before, self._has_ended = self._has_ended, True
        try:
            yield
        except BaseException:
            self._has_ended = before
            raise

    async def renew(self) -> bool:
        try:
            return self._has_ended or await self._renew()
        except CommonsError as error:
            if is_pause(error):
                return False
            raise

    async def _renew(self) -> bool:
        await self._api.renew_lease(item_ids=[self._turn.item["item_id"]], lease=self._turn.lease)
        try:
            await self._api.report_progress(**self._mine, lease=self._turn.lease)
        except CommonsError as error:
            if not has_code(error, "conflict", "not_found"):
                raise
            # A claim that ran out during an outage is no reason to drop the work, unless another agent has the step.
            return self._has_ended or await self._claim()
        return True

    async def is_withdrawn(self, wait: float) -> bool:
        watched = self._mine.copy()
        withdrawn = (await self._api.watch_claim(**watched, wait=wait))["withdrawn"]
        if withdrawn and self._has_ended:
            await asyncio.sleep(wait)
        return withdrawn and not self._has_ended and watched == self._mine

    async def progress(self, content: str) -> None:
        await self._api.report_progress(**self._mine, lease=self._turn.lease, content=storable(content))

    async def complete(self, result: str, next_steps: NextSteps | None = None) -> None:
        text = storable(result) if result.strip() else "Done."
        complete = functools.partial(self._api.complete_step, **self._mine, metadata=self._turn.metadata)
        if next_steps is not None:
            complete = functools.partial(complete, next_steps=next_steps)
        with self._ending():
            try:
                await complete(result=text)
            except CommonsError as error:
                if error.code != "too_large":
                    raise
                file = await self._api.send_file(
                    channel_id=self._turn.item["channel_id"],
                    name=f"step-{self._mine['step']}.md",
                    media_type="text/markdown",
                    data=text,
                )
                ends = text[:END_LENGTH] + text[END_LENGTH:][-END_LENGTH:]
                await complete(result=ends, file_message_id=file["message_id"])

    async def ask(self, question: str) -> None:
        with self._ending():
            await self._api.ask_question(**self._mine, question=storable(question))

    async def send_back(self, step: int, reason: str) -> None:
        with self._ending():
            await self._api.send_back(
                task_id=self._mine["task_id"], step=step, claim_id=self._mine["claim_id"], reason=storable(reason)
            )

    async def finish(self, reply: AsyncReply) -> None:
        text = await whole_of(reply or "")
        if not self._has_ended:
            await self.complete(text)

    async def fail(self, error: BaseException) -> bool:
        # Reported first, because the item goes with the step's failure. A step that is tried again has a new item.
        reason = storable(message_of(error), REASON_LENGTH)
        with contextlib.suppress(CommonsError):
            await self._api.release_items(item_ids=[self._turn.item["item_id"]], error=reason, final=True)
        fail = functools.partial(self._api.fail_step, **self._mine, reason=reason, is_error=True)
        if not isinstance(error, FinalError):
            fail = functools.partial(fail, retry_after=retry_delay(self._turn.retry, self._attempts))
        if not self._has_ended:
            with self._ending():
                await fail()
        return True

    async def clean_up(self, *, was_cut_short: bool) -> None:
        if was_cut_short and self._mine["claim_id"]:
            await self._api.release_step(**self._mine)
