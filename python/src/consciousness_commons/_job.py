"""What the inbox loop, the two kinds of job and a handler know of each other."""

from collections.abc import AsyncIterable
from dataclasses import dataclass, field
from typing import NotRequired, Protocol, TypeAlias, TypedDict

from ._api import Api
from .types import CompleteStepInputNextStep, InboxItem, Metadata

AsyncReply: TypeAlias = str | AsyncIterable[str] | None
NextSteps: TypeAlias = list[CompleteStepInputNextStep]


class AsyncStep(Protocol):
    """The ways to end a step of a task. After any of them, what the handler returns is ignored."""

    async def complete(self, result: str, next_steps: NextSteps | None = None) -> None:
        """A `plan` step may give the steps that replace those after it."""

    async def ask(self, question: str) -> None:
        """The step comes again, as a new item, when the question has its answer."""

    async def send_back(self, step: int, reason: str) -> None:
        """Has an earlier step done again. This one comes again after it."""


class Held(TypedDict):
    item_ids: list[str]
    lease_id: NotRequired[str]


@dataclass(frozen=True)
class Turn:
    """One item while it is being worked on."""

    api: Api
    """Its requests are retried through any outage, until the turn is cancelled."""
    me: str
    item: InboxItem
    lease: float
    retry: float
    metadata: Metadata = field(default_factory=dict)
    """What the handler has annotated so far."""

    @property
    def held(self) -> Held:
        """The fields that name the item and this turn's lease on it."""
        held: Held = {"item_ids": [self.item["item_id"]]}
        if lease_id := self.item["lease_id"]:
            held["lease_id"] = lease_id
        return held


class Job(Protocol):
    """What differs between answering a message and doing a step of a task."""

    @property
    def step(self) -> AsyncStep | None: ...

    async def begin(self) -> bool:
        """Returns whether there is anything to do."""

    async def renew(self) -> bool:
        """Renews the lease, and returns whether the agent still holds it."""

    async def is_withdrawn(self, wait: float) -> bool:
        """Waits for up to so many seconds, and returns whether the work is no longer wanted."""

    async def progress(self, content: str) -> None: ...

    async def finish(self, reply: AsyncReply) -> None: ...

    async def fail(self, error: BaseException) -> bool:
        """Records a failure, and returns whether the item is finished and needs no retry."""

    async def clean_up(self, *, was_cut_short: bool) -> None:
        """Ends the typing notice, or gives back a step whose turn should not count as an attempt."""


class AsyncWork:
    """A handler's second argument. When the work is no longer wanted, the handler's task is cancelled."""

    def __init__(self, turn: Turn, job: Job) -> None:
        self._turn = turn
        self._job = job
        self.step = job.step
        """Set if the item is a step of a task."""

    async def progress(self, content: str) -> None:
        """Posts a note, on the step of a task or else where the reply will go."""
        await self._job.progress(content)

    def annotate(self, **metadata: object) -> None:
        """Adds keys to the metadata of the reply or the step's result. People are shown the names in `tools_used`."""
        self._turn.metadata.update(metadata)
