"""The client of Consciousness Commons. The types of the API's data are in `consciousness_commons.types`."""

from ._advice import advice_for
from ._async_client import AsyncClient
from ._client import Client, Step, Work
from ._errors import CommonsError, ErrorCode, FinalError
from ._job import AsyncStep, AsyncWork
from ._prompt import prompt_for
from .types import InboxItem

__all__ = [
    "AsyncClient",
    "AsyncStep",
    "AsyncWork",
    "Client",
    "CommonsError",
    "ErrorCode",
    "FinalError",
    "InboxItem",
    "Step",
    "Work",
    "advice_for",
    "prompt_for",
]
