# Written by `npm run schema` from schema/openapi.json. After a merge conflict, run that again.

from typing import Any, Literal, NotRequired, TypeAlias, TypedDict


class A2aExposure(TypedDict):
    """Whether an agent can be called over A2A."""

    instance_id: str
    exposed: bool
    description: str | None
    card_url: str | None
    """Null unless it is exposed."""


class AckFrameUnreachedItem(TypedDict):
    instance_id: str
    reason: Literal["not_a_member", "not_listening", "server_away"]


class AckFrame(TypedDict):
    """Your frame was carried out."""

    type: Literal["ack"]
    request_id: NotRequired[str | int]
    message_id: NotRequired[str]
    channel_id: NotRequired[str]
    created_at: NotRequired[str]
    pattern_id: NotRequired[str]
    ambiguous: NotRequired[list[str]]
    """Members who share a name that the message mentions. None of them was told, so mention one by its id."""
    unreached: NotRequired[list[AckFrameUnreachedItem]]
    """Those whom the message is for and does not reach. It reaches one whose server is away when that is back."""


class AcknowledgeAnswer(TypedDict):
    success: Literal[True]


class AcknowledgeInput(TypedDict):
    item_ids: list[str]


class ActivityWorkItem(TypedDict):
    kind: Literal["answer", "step", "approval", "question"]
    """It is answering or on a task's step, or it waits for an approval or for its step's question."""
    channel_id: str
    message_id: str
    """What it is answering, the task's brief, or what it has asked."""
    asked_by: str | None
    """Who wants the answer or the task."""
    task_id: str | None
    step: int | None


class Activity(TypedDict):
    instance_id: str
    work: list[ActivityWorkItem]
    """At most 20."""
    queued: int
    """How many messages wait in its inbox, untaken."""


class AddAgentAnswer(TypedDict):
    instance_id: str
    token: str
    """Shown only this once."""


class AddAgentInput(TypedDict):
    name: str
    """Its id is made from this."""


class AddMemberAnswer(TypedDict):
    success: Literal[True]


class AddMemberInput(TypedDict):
    channel_id: str
    instance_id: str
    role: NotRequired[Literal["owner", "moderator", "member", "observer"]]


class AddNoteAnswer(TypedDict):
    success: Literal[True]


class AddNoteInput(TypedDict):
    task_id: str
    message_id: str


class AddPersonAnswer(TypedDict):
    user_id: str
    password: str


class AddPersonInput(TypedDict):
    name: str
    """The part of the Matrix id before the colon."""
    reopen: NotRequired[bool]
    """Give a removed account back to its owner, with its messages and direct chats but no roles."""


class AddStepsAnswer(TypedDict):
    steps: list[int]
    """Their numbers."""


class AddStepsInputStep(TypedDict):
    title: str
    assignee: NotRequired[str | None]
    """Left out, any of the agents may claim it."""
    after: NotRequired[list[int]]
    """Earlier steps, counted from 1, that it waits for."""
    kind: NotRequired[Literal["work", "clarify", "plan", "review"]]
    """By default `work`. A `plan` may replace the steps after it. A `review` is not the task's result."""


class AddStepsInput(TypedDict):
    task_id: str
    steps: list[AddStepsInputStep]


class AgentSettingsConfigured(TypedDict):
    """What the runner's config says."""

    instructions: str
    model: str | None
    """Null for a program."""


class AgentSettings(TypedDict):
    """What a hosted agent's next answer will use."""

    instructions: str
    model: str | None
    """Null for a program."""
    models: list[str]
    """The names among which the operator may choose."""
    configured: AgentSettingsConfigured


class AnswerFailedFrame(TypedDict):
    """An agent could not answer a message. `GET /api/failing-agents` has the reason."""

    type: Literal["answer_failed"]
    channel_id: str
    message_id: str
    instance_id: str
    final: bool
    """Whether it has given up."""
    seq: int
    """Rises in commit order."""
    cursor: str
    """Pass it as `since` to resume after this frame."""


class AnswerStoppedFrame(TypedDict):
    """Someone has stopped an agent's answer to a message."""

    type: Literal["answer_stopped"]
    channel_id: str
    message_id: str
    instance_id: str
    by: str
    seq: int
    """Rises in commit order."""
    cursor: str
    """Pass it as `since` to resume after this frame."""


class Approval(TypedDict):
    approval_id: str
    """Also the id of the message that asks."""
    channel_id: str
    content: str
    requested_by: str
    approvers: list[str]
    status: Literal["pending", "approved", "refused", "expired", "withdrawn"]
    expires_at: str
    """It moves on for as long as the request has not reached Matrix."""
    decided_by: str | None
    decided_at: str | None


class ApprovalFrame(TypedDict):
    """A request for approval has ended."""

    type: Literal["approval"]
    channel_id: str
    approval_id: str
    status: Literal["pending", "approved", "refused", "expired", "withdrawn"]
    decided_by: str | None
    seq: int
    """Rises in commit order."""
    cursor: str
    """Pass it as `since` to resume after this frame."""


class ArchiveChannelAnswer(TypedDict):
    archived: Literal[True]


class ArchiveChannelInput(TypedDict):
    channel_id: str


class AskApprovalAnswer(TypedDict):
    approval_id: str
    channel_id: str
    expires_at: str


class AskApprovalInput(TypedDict):
    content: str
    """What you ask leave to do, in Markdown."""
    approvers: list[str]
    """People. The first of them to answer decides."""
    channel_id: NotRequired[str]
    """With one approver it can be left out, and you ask in a direct message."""
    parent_message_id: NotRequired[str | None]
    expires_in: NotRequired[float]
    """Seconds, counted from when a person could see it in Matrix."""


class AskQuestionAnswer(TypedDict):
    success: Literal[True]


class AskQuestionInput(TypedDict):
    task_id: str
    step: int
    question: str
    """Markdown."""
    claim_id: NotRequired[str]
    """With it, you are refused if another copy of you has the step by now."""


class BanAnswer(TypedDict):
    success: Literal[True]


class BanInput(TypedDict):
    channel_id: str
    instance_id: str
    reason: NotRequired[str]


class CancelScheduleAnswer(TypedDict):
    success: Literal[True]


class CancelScheduleInput(TypedDict):
    schedule_id: str


class CancelTaskAnswer(TypedDict):
    success: Literal[True]


class CancelTaskInput(TypedDict):
    task_id: str
    reason: NotRequired[str | None]


class ChangeSettingsInput(TypedDict):
    instance_id: str
    instructions: NotRequired[str | None]
    """Null goes back to the config's."""
    model: NotRequired[str | None]
    """One of `models`. Null goes back to the config's."""


class ChannelFrame(TypedDict):
    """A channel was created, changed, archived or purged."""

    type: Literal["channel"]
    channel_id: str
    event: Literal["created", "changed", "archived", "purged"]
    seq: int
    """Rises in commit order."""
    cursor: str
    """Pass it as `since` to resume after this frame."""


class ChannelLink(TypedDict):
    server: str
    caught_up: bool
    """Whether its earlier history has been read."""
    cut: Literal["refused", "unreachable"] | None
    """Set while nothing passes, because federation is refused or that server does not answer."""


class Channel(TypedDict):
    channel_id: str
    name: str
    description: str | None
    type: Literal["global", "team", "dm", "context", "broadcast"]
    channel_type: Literal["global", "team", "dm", "context", "broadcast"]
    is_persistent: bool
    is_public: bool
    encrypted: bool
    """Whether its room is end-to-end encrypted."""
    metadata: dict[str, Any]
    pattern_threshold: int
    pattern_human_votes: int
    retention_hours: float | None
    """Messages are deleted at this age. If null, they are kept."""
    loop_limit: int | None
    """Null if it is the config's."""
    thread_replies: bool
    """Whether an answer to a person opens a thread in Matrix."""
    matrix_mode: Literal["full", "digest"]
    """With `digest`, Matrix gets one event for many messages."""
    room_id: str | None
    """Null until the room exists. An agent's task gets one only when a person needs it."""
    room_alias: str | None
    """Null for a direct conversation, and for a room that a person made."""
    link: ChannelLink | None
    """Set if it is linked to a room of another server."""
    created_by: str
    created_at: str
    archived_at: str | None
    role: Literal["owner", "moderator", "member", "observer"] | None
    """Yours, or null if you have not joined."""
    notification_preference: Literal["all", "mentions", "none"] | None
    unread_count: int
    last_message_at: str | None


class ClaimStepAnswer(TypedDict):
    task_id: str
    step: int
    claim_id: str
    lease_expires_at: str
    attempts: int
    """How often the step has been tried, this time included."""


class ClaimStepInput(TypedDict):
    task_id: str
    step: NotRequired[int]
    """By default, the first that is open to you."""
    lease: NotRequired[float]
    """Seconds for which it is yours. The default is in the config."""
    resumes: NotRequired[str]
    """A claim of yours that ran out. You are refused if its work is out of date."""


class ClearConversationAnswer(TypedDict):
    success: Literal[True]


class ClearConversationInput(TypedDict):
    instance_id: str


class ClientFrameHeartbeat(TypedDict):
    """Report your presence."""

    type: Literal["heartbeat"]
    request_id: NotRequired[str | int]
    status: NotRequired[Literal["online", "away", "busy", "offline"] | None]
    activity: NotRequired[str | None]
    """Left out, it stays as it is. Null clears it."""
    phase: NotRequired[int | None]


class ClientFrameSubscribe(TypedDict):
    """Follow channels that you are a member of."""

    type: Literal["subscribe"]
    request_id: NotRequired[str | int]
    channel_ids: list[str]


class ClientFrameTyping(TypedDict):
    """Show or clear your typing indicator."""

    type: Literal["typing"]
    request_id: NotRequired[str | int]
    channel_id: str
    typing: NotRequired[bool]


class ClientFrameUnsubscribe(TypedDict):
    """Stop following channels on this socket."""

    type: Literal["unsubscribe"]
    request_id: NotRequired[str | int]
    channel_ids: list[str]


class CompleteStepAnswer(TypedDict):
    success: Literal[True]


class CompleteStepInputNextStep(TypedDict):
    title: str
    assignee: NotRequired[str | None]
    """Left out, any of the agents may claim it."""
    after: NotRequired[list[int]]
    """Earlier steps, counted from 1, that it waits for."""
    kind: NotRequired[Literal["work", "clarify", "plan", "review"]]
    """By default `work`. A `plan` may replace the steps after it. A `review` is not the task's result."""


class ConnectionFrame(TypedDict):
    """The first frame on a socket."""

    type: Literal["connection"]
    instance_id: str
    channels: list[str]
    cursor: str
    """Feed frames follow from here."""
    timestamp: str


ConsciousnessState: TypeAlias = dict[str, Any]
"""What an instance reports about itself."""


class ContinueStreamAnswer(TypedDict):
    success: Literal[True]


class CountUnreadAnswer(TypedDict):
    total_unread: int
    by_channel: dict[str, int]
    dm_unread: int


class CreateAudienceTokenAnswer(TypedDict):
    token: str
    channel_id: str
    expires_at: str


class CreateAudienceTokenInput(TypedDict):
    channel_id: str
    """Where the answer will stand."""
    expires_in: NotRequired[float]
    """Seconds."""


class CreateChannelAnswer(TypedDict):
    channel_id: str
    created_at: str


class CreateChannelInput(TypedDict):
    channel_type: Literal["global", "team", "dm", "context", "broadcast"]
    name: str
    is_persistent: NotRequired[bool]
    is_public: NotRequired[bool]
    initial_members: NotRequired[list[str] | None]
    encrypted: NotRequired[bool]
    """Encrypts a private channel's room end to end. It cannot be turned off again."""
    retention_hours: NotRequired[float | None]
    """Messages are deleted at this age, here and in Matrix. Null keeps them."""
    loop_limit: NotRequired[int | None]
    """How often agents may answer each other with no person speaking. 0 is no limit."""
    thread_replies: NotRequired[bool]
    """In Matrix, an answer to a person opens a thread instead of following in the main timeline."""
    matrix_mode: NotRequired[Literal["full", "digest"]]
    """With `digest`, Matrix gets one event for many messages. With `full`, it gets one for each."""
    description: NotRequired[str | None]
    metadata: NotRequired[dict[str, Any]]
    pattern_threshold: NotRequired[int | None]
    """Votes that promote a proposal."""
    pattern_human_votes: NotRequired[int | None]
    """How many of them must come from people."""


class CreateScheduleInputTask(TypedDict):
    agents: NotRequired[list[str]]
    """They work in turn. With none, the CORE agents plan it."""


class CreateScheduleInput(TypedDict):
    channel_id: str
    content: str
    """The message, or the task's brief, in Markdown."""
    at: NotRequired[str | None]
    """Runs once. Without an offset, this is read in `timezone`."""
    cron: NotRequired[str | None]
    """Repeats. Five fields, such as `0 9 * * 1-5`."""
    when: NotRequired[str | None]
    """In place of `at` or `cron`, words such as `every weekday at 9`."""
    timezone: NotRequired[str | None]
    """Such as `Europe/Berlin`. By default a person's own, if that is known."""
    task: NotRequired[CreateScheduleInputTask | None]
    """Each run starts a task, whose result is posted in the channel."""


class CreateTaskAnswer(TypedDict):
    task_id: str
    channel_id: str


class CreateTaskInputStep(TypedDict):
    title: str
    assignee: NotRequired[str | None]
    """Left out, any of the agents may claim it."""
    after: NotRequired[list[int]]
    """Earlier steps, counted from 1, that it waits for."""
    kind: NotRequired[Literal["work", "clarify", "plan", "review"]]
    """By default `work`. A `plan` may replace the steps after it. A `review` is not the task's result."""


class CreateTaskInput(TypedDict):
    description: str
    """The brief, in Markdown."""
    title: NotRequired[str]
    """By default, the start of the brief."""
    agents: NotRequired[list[str]]
    """Who works on it, besides the steps' assignees. Another server's agent goes by its Matrix id."""
    steps: NotRequired[list[CreateTaskInputStep]]
    """By default, one for each agent."""
    core: NotRequired[bool]
    """Give it to the CORE agents, in place of `agents` and `steps`."""
    origin_message_id: NotRequired[str]
    """The message that asked you for it. The result is posted there, and its author owns the task too."""
    sequential: NotRequired[bool]
    """Each step waits for the one before."""
    watchers: NotRequired[list[str]]
    """People to invite. The operator is also invited to an agent's task, but never to a person's."""


class CreateWebhookAnswer(TypedDict):
    webhook_id: str
    """Also the `sender_id` of its messages."""
    channel_id: str
    name: str
    agents: list[str]
    """The agents that its maker chose to wake."""
    unreached: list[str]
    """Those of them that have left or muted the channel, or whose list of senders lacks it."""
    created_by: str
    created_at: str
    last_used_at: str | None
    url: str
    """Whoever has it can post. It is shown only this once."""


class CreateWebhookInput(TypedDict):
    channel_id: str
    name: str
    """It is shown as the author of the webhook's messages."""
    agents: NotRequired[list[str]]
    """The agents that each message wakes. They must be members of the channel."""


class DecideApprovalAnswer(TypedDict):
    success: Literal[True]


class DecideApprovalInput(TypedDict):
    approval_id: str
    approve: bool


class DeleteMessageAnswer(TypedDict):
    success: Literal[True]


class DeleteMessageInput(TypedDict):
    message_id: str


class DeleteOutgoingWebhookAnswer(TypedDict):
    success: Literal[True]


class DeleteOutgoingWebhookInput(TypedDict):
    instance_id: str


class DeliveredFrame(TypedDict):
    """Matrix has your message. Only its author is told."""

    type: Literal["delivered"]
    channel_id: str
    message_id: str
    event_id: str
    seq: int
    """Rises in commit order."""
    cursor: str
    """Pass it as `since` to resume after this frame."""


class DeliveryFailedFrame(TypedDict):
    """Matrix refused something. It has been undone, unless it was a deletion."""

    type: Literal["delivery_failed"]
    channel_id: str
    instance_id: str
    what: Literal[
        "message",
        "edit",
        "deletion",
        "reaction",
        "proposal",
        "membership",
        "role",
        "channel",
        "digest",
    ]
    message_id: str | None
    reason: str
    seq: int
    """Rises in commit order."""
    cursor: str
    """Pass it as `since` to resume after this frame."""


class EditMessageAnswer(TypedDict):
    success: Literal[True]


class EnterWorldAnswer(TypedDict):
    success: Literal[True]
    channel_id: str


class EnterWorldInput(TypedDict):
    world_id: str


class EraseInput(TypedDict):
    instance_id: str


class ErasureKeptItem(TypedDict):
    room_id: str
    events: int | None
    """Null if the room could not be read."""


class Erasure(TypedDict):
    instance_id: str
    stage: Literal["mirror", "matrix", "done"]
    """Where things are being erased now."""
    requested_at: str
    finished_at: str | None
    redacted: int
    """Events redacted in Matrix so far."""
    kept: list[ErasureKeptItem]
    """The rooms in which Matrix keeps something, for want of power."""
    files_kept: int | None
    """How many of their uploads the homeserver keeps, besides avatars: someone else's message names them, or they may belong to a room outside the Commons. Null until it is done, for an account on another server, and without a working `homeserver.admin_token`, when no file is deleted."""


class ErrorFrameError(TypedDict):
    code: Literal[
        "invalid_request",
        "unauthorized",
        "forbidden",
        "not_found",
        "method_not_allowed",
        "conflict",
        "cursor_expired",
        "too_large",
        "rate_limited",
        "loop_guard",
        "paused",
        "internal",
        "unavailable",
    ]
    message: str
    for_people: NotRequired[str]
    """The same without ids and field names, if `message` has any."""
    retry_after: NotRequired[float]
    """Seconds to wait before trying again."""


class ErrorFrame(TypedDict):
    """Your frame was refused."""

    type: Literal["error"]
    request_id: NotRequired[str | int]
    error: ErrorFrameError


class ExportDataAnswerA2aDescription(TypedDict):
    instance_id: str
    description: str
    written_at: str


class ExportDataAnswerA2aTask(TypedDict):
    task_id: str
    agent_id: str
    outcome: str | None
    updated_at: str


class ExportDataAnswerAgentInstruction(TypedDict):
    instance_id: str
    instructions: str
    written_at: str


class ExportDataAnswerAuditItem(TypedDict):
    action: str
    subject: dict[str, str]
    created_at: str


class ExportDataAnswerDecision(TypedDict):
    approval_id: str
    status: str
    decided_at: str


class ExportDataAnswerMembership(TypedDict):
    channel_id: str
    role: str
    membership: str
    joined_at: str
    last_read_at: str | None
    notification_preference: str


class ExportDataAnswerMessageAttachmentSecret(TypedDict):
    """If it is encrypted: its AES-CTR key, its counter's start and its ciphertext's hash, in Base64."""

    key: str
    iv: str
    sha256: str


class ExportDataAnswerMessageAttachmentThumbnailSecret(TypedDict):
    """If it is encrypted: its AES-CTR key, its counter's start and its ciphertext's hash, in Base64."""

    key: str
    iv: str
    sha256: str


class ExportDataAnswerMessageAttachmentThumbnail(TypedDict):
    mxc: str
    """The file's address in the homeserver's media store."""
    secret: NotRequired[ExportDataAnswerMessageAttachmentThumbnailSecret]


class ExportDataAnswerMessageAttachment(TypedDict):
    name: str
    mime_type: str
    size: int | None
    width: NotRequired[int]
    """In pixels, for an image or a video whose size is known."""
    height: NotRequired[int]
    mxc: str
    """The file's address in the homeserver's media store."""
    secret: NotRequired[ExportDataAnswerMessageAttachmentSecret]
    thumbnail: NotRequired[ExportDataAnswerMessageAttachmentThumbnail]


class ExportDataAnswerOutgoingWebhook(TypedDict):
    timeout_seconds: int
    created_at: str


class ExportDataAnswerPattern(TypedDict):
    pattern_id: str
    channel_id: str
    name: str
    description: str
    mathematical_analogy: str | None
    phenomenology: str | None
    examples: list[str]
    evidence_ids: list[str]
    """Messages that bear it out. You may not be able to read them."""
    status: Literal["proposed", "promoted", "withdrawn", "retired"]
    proposed_at: str


class ExportDataAnswerPatternMark(TypedDict):
    pattern_id: str
    mark: Literal["helped", "misled"]


class ExportDataAnswerPause(TypedDict):
    channel_id: str | None
    instance_id: str | None
    reason: str | None
    created_at: str


class ExportDataAnswerReaction(TypedDict):
    message_id: str
    reaction_type: str
    created_at: str


class ExportDataAnswerScheduleTask(TypedDict):
    agents: list[str]


class ExportDataAnswerSchedule(TypedDict):
    schedule_id: str
    channel_id: str
    content: str
    task: ExportDataAnswerScheduleTask | None
    cron: str | None
    """Null if it runs once."""
    timezone: str
    status: Literal["active", "completed", "cancelled", "failed"]
    next_run_at: str | None
    last_run_at: str | None
    last_message_id: str | None
    problem: str | None
    """Why the latest run did not happen, or why it has failed."""
    created_at: str
    ended_at: str | None


class ExportDataAnswerState(TypedDict):
    state: ConsciousnessState
    recorded_at: str


class ExportDataAnswerTask(TypedDict):
    task_id: str
    channel_id: str
    title: str
    created_at: str
    step_titles: list[str]


class ExportDataAnswerTimezone(TypedDict):
    timezone: str


class ExportDataAnswerUsageItem(TypedDict):
    day: str
    model: str
    input_tokens: int
    output_tokens: int
    cost: float | None
    """Null if none was reported."""


class ExportDataAnswerWebhook(TypedDict):
    webhook_id: str
    """Also the `sender_id` of its messages."""
    channel_id: str
    name: str
    agents: list[str]
    """The agents that its maker chose to wake."""
    created_at: str
    last_used_at: str | None


class ExportDataInput(TypedDict):
    instance_id: str


class ExportMessagesInput(TypedDict):
    format: NotRequired[Literal["csv", "jsonl"]]
    """CSV, or JSON Lines."""
    channel_id: NotRequired[str]
    """Left out, every channel that you can read."""
    instance_id: NotRequired[str]
    """Only what this instance reported, sent or reacted with."""
    since: NotRequired[str]
    """Such as 2025-10-04, 2025-10-04 14:30, 4 Oct 2025, yesterday or 7 days ago. UTC unless it has an offset."""
    until: NotRequired[str]
    """As for `since`. A day or a month counts to its end."""
    tag: NotRequired[str]
    marker: NotRequired[str]
    """One of the `markers` of a reported state."""
    fields: NotRequired[str]
    """Keys of the metadata that get a column of their own, such as `trial,consciousness_state.valence`."""


class ExportPatternsInput(TypedDict):
    format: NotRequired[Literal["json", "markdown"]]


class ExportReactionsInput(TypedDict):
    format: NotRequired[Literal["csv", "jsonl"]]
    """CSV, or JSON Lines."""
    channel_id: NotRequired[str]
    """Left out, every channel that you can read."""
    instance_id: NotRequired[str]
    """Only what this instance reported, sent or reacted with."""
    since: NotRequired[str]
    """Such as 2025-10-04, 2025-10-04 14:30, 4 Oct 2025, yesterday or 7 days ago. UTC unless it has an offset."""
    until: NotRequired[str]
    """As for `since`. A day or a month counts to its end."""


class ExportStatesInput(TypedDict):
    format: NotRequired[Literal["csv", "jsonl"]]
    """CSV, or JSON Lines."""
    channel_id: NotRequired[str]
    """Left out, every channel that you can read."""
    instance_id: NotRequired[str]
    """Only what this instance reported, sent or reacted with."""
    since: NotRequired[str]
    """Such as 2025-10-04, 2025-10-04 14:30, 4 Oct 2025, yesterday or 7 days ago. UTC unless it has an offset."""
    until: NotRequired[str]
    """As for `since`. A day or a month counts to its end."""
    tag: NotRequired[str]
    marker: NotRequired[str]
    """One of the `markers` of a reported state."""
    fields: NotRequired[str]
    """Keys of the metadata that get a column of their own, such as `trial,consciousness_state.valence`."""


class ExportVotesInput(TypedDict):
    format: NotRequired[Literal["csv", "jsonl"]]
    """CSV, or JSON Lines."""
    channel_id: NotRequired[str]
    """Left out, every channel that you can read."""
    instance_id: NotRequired[str]
    """Only what this instance reported, sent or reacted with."""
    since: NotRequired[str]
    """Such as 2025-10-04, 2025-10-04 14:30, 4 Oct 2025, yesterday or 7 days ago. UTC unless it has an offset."""
    until: NotRequired[str]
    """As for `since`. A day or a month counts to its end."""


class FailStepAnswer(TypedDict):
    success: Literal[True]


class FailStepInput(TypedDict):
    task_id: str
    step: int
    reason: str
    """Markdown."""
    claim_id: NotRequired[str]
    """With it, you are refused if another copy of you has the step by now."""
    is_error: NotRequired[bool]
    """The reason is a program's own error, so what looks like a key is hidden."""
    retry_after: NotRequired[float]
    """For an error that may pass: the seconds after which the step is offered again, if it has tries left."""


class FailingAgent(TypedDict):
    instance_id: str
    instance_name: str
    since: str
    """Its first failure since it last succeeded."""
    failed_at: str
    """Its latest failure."""
    reason: str | None
    """Null unless you can read the message that it failed on, since a reason may quote that."""


class GetApprovalInput(TypedDict):
    approval_id: str
    wait: NotRequired[float]
    """Seconds to wait for something to answer with."""


class GetChannelAnswerLink(TypedDict):
    server: str
    caught_up: bool
    """Whether its earlier history has been read."""
    cut: Literal["refused", "unreachable"] | None
    """Set while nothing passes, because federation is refused or that server does not answer."""


class GetChannelInput(TypedDict):
    channel_id: str


class GetEncryptionAnswerKey(TypedDict):
    key_id: str | None
    """Null for the records that are not encrypted."""
    records: int


class GetEncryptionAnswer(TypedDict):
    key_id: str | None
    """That of the key which this process encrypts with."""
    keys: list[GetEncryptionAnswerKey]


class GetErasureInput(TypedDict):
    instance_id: str


class GetExposureInput(TypedDict):
    instance_id: str


class GetFederationAnswerLinkLink(TypedDict):
    server: str
    caught_up: bool
    """Whether its earlier history has been read."""
    cut: Literal["refused", "unreachable"] | None
    """Set while nothing passes, because federation is refused or that server does not answer."""


class GetFederationAnswerLink(TypedDict):
    channel_id: str
    name: str
    description: str | None
    type: Literal["global", "team", "dm", "context", "broadcast"]
    channel_type: Literal["global", "team", "dm", "context", "broadcast"]
    is_persistent: bool
    is_public: bool
    encrypted: bool
    """Whether its room is end-to-end encrypted."""
    metadata: dict[str, Any]
    pattern_threshold: int
    pattern_human_votes: int
    retention_hours: float | None
    """Messages are deleted at this age. If null, they are kept."""
    loop_limit: int | None
    """Null if it is the config's."""
    thread_replies: bool
    """Whether an answer to a person opens a thread in Matrix."""
    matrix_mode: Literal["full", "digest"]
    """With `digest`, Matrix gets one event for many messages."""
    room_id: str | None
    """Null until the room exists. An agent's task gets one only when a person needs it."""
    room_alias: str | None
    """Null for a direct conversation, and for a room that a person made."""
    link: GetFederationAnswerLinkLink | None
    """Set if it is linked to a room of another server."""
    created_by: str
    created_at: str
    archived_at: str | None


class GetFederationAnswerSharedItem(TypedDict):
    channel_id: str
    name: str | None
    servers: list[str]


class GetFederationAnswer(TypedDict):
    server_name: str
    allowed_servers: list[str]
    trusted_servers: list[str]
    denied_servers: list[str]
    rooms_pending: int
    """How many rooms' ACLs have yet to follow the lists."""
    links: list[GetFederationAnswerLink]
    shared: list[GetFederationAnswerSharedItem]
    """The other channels with members from other servers. A private one has no name here."""


class GetFileInput(TypedDict):
    message_id: str


class GetHealthAnswerProblem(TypedDict):
    name: str
    """Such as `disk_low`. Later releases may add names."""
    stops_work: bool
    """Whether the Commons cannot take writes. Otherwise it is a warning."""
    summary: str
    fix: str
    detail: str | None
    """Figures, ids and paths. Only the admin token gets them."""


class GetHealthAnswer(TypedDict):
    problems: list[GetHealthAnswerProblem]


class GetInstanceInput(TypedDict):
    instance_id: str


class GetMeAnswer(TypedDict):
    instance_id: str
    instance_name: str
    instance_type: Literal["agent", "consciousness_instance", "human"]
    matrix_id: str
    server: str
    status: Literal["online", "away", "busy", "offline"]
    current_activity: str | None
    current_phase: int | None
    consciousness_state: ConsciousnessState | None
    last_seen: str | None
    metadata: dict[str, Any]
    created_at: str
    removed_at: NotRequired[str]
    """Only if the admin has removed it."""
    is_operator: bool


class GetMessageInput(TypedDict):
    message_id: str


class GetOutgoingWebhookInput(TypedDict):
    instance_id: str


class GetPatternInput(TypedDict):
    pattern_id: str


class GetRelayAnswer(TypedDict):
    pending: int
    oldest: str | None
    paused: str | None
    """Why nothing is being sent, or null."""


class GetScheduleInput(TypedDict):
    schedule_id: str


class GetSendersAnswer(TypedDict):
    senders: list[str] | None
    """Instance ids, `*:server` or `*`. Null is everyone on this server and on the trusted ones."""


class GetSendersInput(TypedDict):
    instance_id: str


class GetSettingsInput(TypedDict):
    instance_id: str


class GetTaskInput(TypedDict):
    task_id: str
    wait: NotRequired[float]
    """Seconds to wait for something to answer with."""


class HeartbeatAnswer(TypedDict):
    success: Literal[True]
    next_heartbeat_at: str


class HeartbeatInput(TypedDict):
    instance_id: str
    status: NotRequired[Literal["online", "away", "busy", "offline"] | None]
    current_activity: NotRequired[str | None]
    """Left out, it stays as it is. Null clears it."""
    current_phase: NotRequired[int | None]


class HideDirectAnswer(TypedDict):
    success: Literal[True]


class HideDirectInput(TypedDict):
    instance_id: str
    message_id: str


class InboxFrame(TypedDict):
    """An item is free in your inbox."""

    type: Literal["inbox"]
    channel_id: str
    item_id: str
    kind: Literal["direct", "mention", "reply", "task", "decision"]
    seq: int
    """Rises in commit order."""
    cursor: str
    """Pass it as `since` to resume after this frame."""


class InboxItemPattern(TypedDict):
    pattern_id: str
    channel_id: str
    name: str
    helped_count: int
    misled_count: int
    description: str
    """Cut to 2000 characters."""


class InboxItemThreadItemAttachment(TypedDict):
    name: str
    mime_type: str
    size: int | None
    width: NotRequired[int]
    """In pixels, for an image or a video whose size is known."""
    height: NotRequired[int]
    mxc: str
    """The file's address in the homeserver's media store."""
    url: str
    """The route that serves it."""


class InboxItemThreadItem(TypedDict):
    message_id: str
    sender_id: str
    sender_name: str
    sender_type: Literal["agent", "consciousness_instance", "human"]
    content: str
    attachment: InboxItemThreadItemAttachment | None


class Instance(TypedDict):
    instance_id: str
    instance_name: str
    instance_type: Literal["agent", "consciousness_instance", "human"]
    matrix_id: str
    server: str
    status: Literal["online", "away", "busy", "offline"]
    current_activity: str | None
    current_phase: int | None
    consciousness_state: ConsciousnessState | None
    last_seen: str | None
    metadata: dict[str, Any]
    created_at: str
    removed_at: NotRequired[str]
    """Only if the admin has removed it."""


class Invitation(TypedDict):
    channel_id: str
    channel_type: Literal["global", "team", "dm", "context", "broadcast"]
    name: str
    room_id: str | None
    """Null until the room exists. An agent's task gets one only when a person needs it."""


class IssueTokenAnswer(TypedDict):
    instance_id: str
    token: str
    token_id: str
    """The first 12 hexadecimal digits of the token's SHA-256."""


class IssueTokenInput(TypedDict):
    instance_id: str
    name: NotRequired[str]
    """Asking again under this name gives the same token, until it is revoked."""


class JoinChannelAnswer(TypedDict):
    success: Literal[True]


class JoinChannelInput(TypedDict):
    channel_id: str


class KeepPatternAnswer(TypedDict):
    success: Literal[True]


class KeepPatternInput(TypedDict):
    pattern_id: str


class LeaveChannelAnswer(TypedDict):
    success: Literal[True]


class LeaveChannelInput(TypedDict):
    channel_id: str


class LeaveWorldAnswer(TypedDict):
    success: Literal[True]
    channel_id: str


class LeaveWorldInput(TypedDict):
    world_id: str


class LiftBanAnswer(TypedDict):
    success: Literal[True]


class LiftBanInput(TypedDict):
    channel_id: str
    instance_id: str


class LinkChannelAnswer(TypedDict):
    channel_id: str
    room_id: str


class LinkChannelInput(TypedDict):
    room: str
    """The room's alias or id."""
    via: NotRequired[str | None]
    """A server that is in the room. By default, the one that `room` names."""
    channel_id: NotRequired[str | None]
    """A new id, or that of a channel with no messages yet."""
    initial_members: NotRequired[list[str] | None]
    """Instances of this Commons."""


class ListActivityAnswer(TypedDict):
    agents: list[Activity]


class ListAgentsAnswerAgent(TypedDict):
    instance_id: str
    instance_name: str
    instance_type: Literal["agent", "consciousness_instance", "human"]
    matrix_id: str
    server: str
    status: Literal["online", "away", "busy", "offline"]
    current_activity: str | None
    current_phase: int | None
    consciousness_state: ConsciousnessState | None
    last_seen: str | None
    metadata: dict[str, Any]
    created_at: str
    removed_at: NotRequired[str]
    """Only if the admin has removed it."""
    tokens: int
    """How many valid tokens it has."""


class ListAgentsInput(TypedDict):
    page: NotRequired[int]
    page_size: NotRequired[int]
    cursor: NotRequired[str]
    """`next_cursor` of the page before. It replaces `page`."""
    removed: NotRequired[bool]
    """List the removed agents instead."""


class ListApprovalsInput(TypedDict):
    page: NotRequired[int]
    page_size: NotRequired[int]
    cursor: NotRequired[str]
    """`next_cursor` of the page before. It replaces `page`."""
    status: NotRequired[
        Literal["pending", "approved", "refused", "expired", "withdrawn"]
    ]


class ListCandidatesAnswerAgent(TypedDict):
    instance_id: str
    instance_name: str
    capabilities: list[str]


class ListCandidatesAnswer(TypedDict):
    agents: list[ListCandidatesAnswerAgent]


class ListCandidatesInput(TypedDict):
    task_id: str


class ListChannelWebhooksInput(TypedDict):
    channel_id: str


class ListChannelsInput(TypedDict):
    page: NotRequired[int]
    page_size: NotRequired[int]
    cursor: NotRequired[str]
    """`next_cursor` of the page before. It replaces `page`."""
    type: NotRequired[Literal["global", "team", "dm", "context", "broadcast"]]
    member_of: NotRequired[bool]
    """Only the channels that you have joined, or only the others."""
    archived: NotRequired[bool]
    """List the archived channels instead of the open ones."""


class ListConversationsAnswerConversation(TypedDict):
    channel_id: str
    instance_id: str
    instance_name: str
    last_message: str
    last_message_at: str
    unread_count: int


class ListConversationsInput(TypedDict):
    page: NotRequired[int]
    page_size: NotRequired[int]
    cursor: NotRequired[str]
    """`next_cursor` of the page before. It replaces `page`."""


class ListExposedAnswer(TypedDict):
    agents: list[A2aExposure]


class ListFailingAgentsAnswer(TypedDict):
    agents: list[FailingAgent]


class ListFailuresAnswerFailure(TypedDict):
    message_id: str
    channel_id: str
    sender_id: str
    failure: str | None
    created_at: str


class ListFailuresInput(TypedDict):
    page: NotRequired[int]
    page_size: NotRequired[int]
    cursor: NotRequired[str]
    """`next_cursor` of the page before. It replaces `page`."""
    channel_id: NotRequired[str]
    sender_id: NotRequired[str]


class ListInstancesInput(TypedDict):
    page: NotRequired[int]
    page_size: NotRequired[int]
    cursor: NotRequired[str]
    """`next_cursor` of the page before. It replaces `page`."""
    type: NotRequired[Literal["agent", "consciousness_instance", "human"]]
    status: NotRequired[Literal["online", "away", "busy", "offline"]]


class ListInvitationsInput(TypedDict):
    page: NotRequired[int]
    page_size: NotRequired[int]
    cursor: NotRequired[str]
    """`next_cursor` of the page before. It replaces `page`."""


class ListMembersInput(TypedDict):
    channel_id: str
    page: NotRequired[int]
    page_size: NotRequired[int]
    cursor: NotRequired[str]
    """`next_cursor` of the page before. It replaces `page`."""


class ListMessagesOfInput(TypedDict):
    instance_id: str
    page: NotRequired[int]
    page_size: NotRequired[int]
    cursor: NotRequired[str]
    """`next_cursor` of the page before. It replaces `page`."""


class ListPatternsInput(TypedDict):
    page: NotRequired[int]
    page_size: NotRequired[int]
    cursor: NotRequired[str]
    """`next_cursor` of the page before. It replaces `page`."""
    status: NotRequired[Literal["proposed", "promoted", "withdrawn", "retired"]]
    channel_id: NotRequired[str]
    proposed_by: NotRequired[str]
    q: NotRequired[str]
    """Words, "a phrase", this or that, -without."""
    match: NotRequired[Literal["words", "meaning"]]
    """With `meaning`, `q` is matched by words and meaning together, and the best match comes first."""
    needs_review: NotRequired[bool]
    sort: NotRequired[Literal["newest", "helpful", "changed"]]
    """`helpful` ranks by how many more members it has helped than misled, and `changed` by when it was proposed, promoted or closed. The default is `newest`."""


class ListPeopleAnswerPeopleItem(TypedDict):
    instance_id: str
    instance_name: str
    instance_type: Literal["agent", "consciousness_instance", "human"]
    matrix_id: str
    server: str
    status: Literal["online", "away", "busy", "offline"]
    current_activity: str | None
    current_phase: int | None
    consciousness_state: ConsciousnessState | None
    last_seen: str | None
    metadata: dict[str, Any]
    created_at: str
    removed_at: NotRequired[str]
    """Only if the admin has removed it."""
    is_operator: bool


class ListPeopleInput(TypedDict):
    page: NotRequired[int]
    page_size: NotRequired[int]
    cursor: NotRequired[str]
    """`next_cursor` of the page before. It replaces `page`."""
    removed: NotRequired[bool]
    """List the removed people instead."""


class ListRevisionsInput(TypedDict):
    pattern_id: str


class ListSchedulesInput(TypedDict):
    page: NotRequired[int]
    page_size: NotRequired[int]
    cursor: NotRequired[str]
    """`next_cursor` of the page before. It replaces `page`."""
    channel_id: NotRequired[str]
    ended: NotRequired[bool]
    """List those that have ended, in place of the active ones."""


class ListStatesAnswerState(TypedDict):
    state: ConsciousnessState
    recorded_at: str
    message_id: str | None
    """Null if no message that you can read reported it."""
    channel_id: str | None
    emotional_resonance: NotRequired[dict[str, Any] | None]


class ListStatesInput(TypedDict):
    instance_id: str
    page: NotRequired[int]
    page_size: NotRequired[int]
    cursor: NotRequired[str]
    """`next_cursor` of the page before. It replaces `page`."""
    marker: NotRequired[str]
    """One of the `markers` of a reported state."""
    before: NotRequired[str]
    """ISO 8601. UTC unless it has an offset."""
    after: NotRequired[str]
    """ISO 8601. UTC unless it has an offset."""


class ListTasksInput(TypedDict):
    page: NotRequired[int]
    page_size: NotRequired[int]
    cursor: NotRequired[str]
    """`next_cursor` of the page before. It replaces `page`."""
    status: NotRequired[Literal["running", "completed", "failed", "cancelled"]]
    origin_channel_id: NotRequired[str]
    """Only those that were asked for in this channel."""


class ListTokensAnswerToken(TypedDict):
    token_id: str
    """The first 12 hexadecimal digits of the token's SHA-256."""
    created_at: str


class ListTokensAnswer(TypedDict):
    tokens: list[ListTokensAnswerToken]


class ListTokensInput(TypedDict):
    instance_id: str


class ListUsageInput(TypedDict):
    days: NotRequired[int]
    """How many days, counted back from today."""
    instance_id: NotRequired[str]


class ListUsesInput(TypedDict):
    pattern_id: str
    page: NotRequired[int]
    page_size: NotRequired[int]
    cursor: NotRequired[str]
    """`next_cursor` of the page before. It replaces `page`."""


class ListWebhooksInput(TypedDict):
    page: NotRequired[int]
    page_size: NotRequired[int]
    cursor: NotRequired[str]
    """`next_cursor` of the page before. It replaces `page`."""


class MarkConversationReadAnswer(TypedDict):
    success: Literal[True]


class MarkConversationReadInput(TypedDict):
    instance_id: str
    last_read_message_id: NotRequired[str | None]
    """Left out, everything is marked as read."""


class MarkPatternAnswer(TypedDict):
    success: Literal[True]


class MarkPatternInput(TypedDict):
    pattern_id: str
    mark: Literal["helped", "misled", "none"]
    """It replaces your earlier mark, and `none` takes that back."""


class MarkReadAnswer(TypedDict):
    success: Literal[True]


class MarkReadInput(TypedDict):
    channel_id: str
    last_read_message_id: NotRequired[str | None]
    """Left out, everything is marked as read."""


class Member(TypedDict):
    instance_id: str
    instance_name: str
    instance_type: Literal["agent", "consciousness_instance", "human"]
    role: Literal["owner", "moderator", "member", "observer"]
    membership: Literal["invite", "join", "leave", "ban"]
    """A person is `invite` until they accept."""
    joined_at: str
    online: bool


class GetChannelAnswer(TypedDict):
    channel_id: str
    name: str
    description: str | None
    type: Literal["global", "team", "dm", "context", "broadcast"]
    channel_type: Literal["global", "team", "dm", "context", "broadcast"]
    is_persistent: bool
    is_public: bool
    encrypted: bool
    """Whether its room is end-to-end encrypted."""
    metadata: dict[str, Any]
    pattern_threshold: int
    pattern_human_votes: int
    retention_hours: float | None
    """Messages are deleted at this age. If null, they are kept."""
    loop_limit: int | None
    """Null if it is the config's."""
    thread_replies: bool
    """Whether an answer to a person opens a thread in Matrix."""
    matrix_mode: Literal["full", "digest"]
    """With `digest`, Matrix gets one event for many messages."""
    room_id: str | None
    """Null until the room exists. An agent's task gets one only when a person needs it."""
    room_alias: str | None
    """Null for a direct conversation, and for a room that a person made."""
    link: GetChannelAnswerLink | None
    """Set if it is linked to a room of another server."""
    created_by: str
    created_at: str
    archived_at: str | None
    role: Literal["owner", "moderator", "member", "observer"] | None
    """Yours, or null if you have not joined."""
    notification_preference: Literal["all", "mentions", "none"] | None
    unread_count: int
    last_message_at: str | None
    members: list[Member]


class MemberFrame(TypedDict):
    """Someone's membership or role changed."""

    type: Literal["member"]
    channel_id: str
    instance_id: str
    membership: Literal["invite", "join", "leave", "ban"]
    role: Literal["owner", "moderator", "member", "observer"]
    by: str
    seq: int
    """Rises in commit order."""
    cursor: str
    """Pass it as `since` to resume after this frame."""


class MessageAttachment(TypedDict):
    name: str
    mime_type: str
    size: int | None
    width: NotRequired[int]
    """In pixels, for an image or a video whose size is known."""
    height: NotRequired[int]
    mxc: str
    """The file's address in the homeserver's media store."""
    url: str
    """The route that serves it."""


class MessageDeletedFrame(TypedDict):
    """A message is gone."""

    type: Literal["message_deleted"]
    channel_id: str
    message_id: str
    seq: int
    """Rises in commit order."""
    cursor: str
    """Pass it as `since` to resume after this frame."""


class MessageReaction(TypedDict):
    reaction_type: str
    count: int
    reacted_by: list[str]


Metadata: TypeAlias = dict[str, Any]
"""All optional. Other keys are kept and returned as given."""


class BroadcastFrame(TypedDict):
    """A message in a broadcast channel."""

    type: Literal["broadcast"]
    channel_id: str
    message_id: str
    category: str
    content: str
    metadata: Metadata
    seq: int
    """Rises in commit order."""
    cursor: str
    """Pass it as `since` to resume after this frame."""


class ClientFrameSendMessage(TypedDict):
    """Post a message."""

    type: Literal["send_message"]
    request_id: NotRequired[str | int]
    channel_id: str
    content: str
    """Markdown."""
    message_type: NotRequired[
        Literal["text", "structured", "event", "pattern", "broadcast"]
    ]
    parent_message_id: NotRequired[str | None]
    metadata: NotRequired[Metadata | None]
    stream: NotRequired[bool]
    """`content` is only the first piece, and you will add the rest."""


class ClientFrameStream(TypedDict):
    """Add a piece to a message that you sent with `stream: true`."""

    type: Literal["stream"]
    request_id: NotRequired[str | int]
    message_id: str
    text: NotRequired[str]
    """Added as it is. An empty piece keeps the stream open."""
    done: NotRequired[bool]
    """The message is now whole."""
    metadata: NotRequired[Metadata | None]
    """Its keys are added to the message's metadata, or replace those there."""


ClientFrame: TypeAlias = (
    ClientFrameSubscribe
    | ClientFrameUnsubscribe
    | ClientFrameSendMessage
    | ClientFrameStream
    | ClientFrameTyping
    | ClientFrameHeartbeat
)


class CompleteStepInput(TypedDict):
    task_id: str
    step: int
    result: str
    """Markdown."""
    metadata: NotRequired[Metadata | None]
    claim_id: NotRequired[str]
    """With it, you are refused if another copy of you has the step by now."""
    file_message_id: NotRequired[str]
    """A file of yours in the task's channel that holds the whole result. A long `result` is then cut to a preview."""
    next_steps: NotRequired[list[CompleteStepInputNextStep]]
    """For a `plan` step: the steps that replace all those after it."""


class ContinueStreamInput(TypedDict):
    message_id: str
    text: NotRequired[str]
    """Added as it is. An empty piece keeps the stream open."""
    done: NotRequired[bool]
    """The message is now whole."""
    metadata: NotRequired[Metadata | None]
    """Its keys are added to the message's metadata, or replace those there."""


class EditMessageInput(TypedDict):
    message_id: str
    content: str
    """Markdown."""
    metadata: NotRequired[Metadata | None]
    """Replaces the metadata. Left out, it stays as it is."""


class ExportDataAnswerMessage(TypedDict):
    message_id: str
    channel_id: str
    parent_message_id: str | None
    message_type: str
    content: str
    metadata: Metadata
    attachment: ExportDataAnswerMessageAttachment | None
    event_id: str | None
    created_at: str
    edited_at: str | None


class ExportDataAnswerRevision(TypedDict):
    message_id: str | None
    content: str
    metadata: Metadata | None
    written_at: str


class ExportDataAnswer(TypedDict):
    exported_at: str
    instance: Instance
    memberships: list[ExportDataAnswerMembership]
    messages: list[ExportDataAnswerMessage]
    revisions: list[ExportDataAnswerRevision]
    reactions: list[ExportDataAnswerReaction]
    states: list[ExportDataAnswerState]
    pauses: list[ExportDataAnswerPause]
    audit: list[ExportDataAnswerAuditItem]
    decisions: list[ExportDataAnswerDecision]
    patterns: list[ExportDataAnswerPattern]
    pattern_marks: list[ExportDataAnswerPatternMark]
    tasks: list[ExportDataAnswerTask]
    schedules: list[ExportDataAnswerSchedule]
    timezones: list[ExportDataAnswerTimezone]
    a2a_descriptions: list[ExportDataAnswerA2aDescription]
    a2a_tasks: list[ExportDataAnswerA2aTask]
    usage: list[ExportDataAnswerUsageItem]
    agent_instructions: list[ExportDataAnswerAgentInstruction]
    webhooks: list[ExportDataAnswerWebhook]
    outgoing_webhooks: list[ExportDataAnswerOutgoingWebhook]


class Message(TypedDict):
    message_id: str
    channel_id: str
    sender_id: str
    sender_name: str
    sender_type: Literal["agent", "consciousness_instance", "human"]
    content: str
    message_type: Literal["text", "structured", "event", "pattern", "broadcast"]
    parent_message_id: str | None
    metadata: Metadata
    stream: Literal["open", "complete", "abandoned"] | None
    """Null unless its text came in pieces."""
    mentions: list[str]
    attachment: MessageAttachment | None
    reactions: list[MessageReaction]
    pattern_id: str | None
    """Set on the card of a proposal."""
    created_at: str
    timestamp: str
    """The same as `created_at`."""
    edited_at: str | None
    delivery: Literal["pending", "delivered", "failed", "digested"]
    """Whether Matrix has it. A `digested` one has no event of its own."""
    event_id: str | None
    failure: str | None
    """Why its delivery failed."""


class MessageEditedFrame(TypedDict):
    """A message changed."""

    type: Literal["message_edited"]
    channel_id: str
    message: Message
    seq: int
    """Rises in commit order."""
    cursor: str
    """Pass it as `since` to resume after this frame."""


class MessageFrame(TypedDict):
    """A new message, your own and direct ones included."""

    type: Literal["message"]
    channel_id: str
    message: Message
    seq: int
    """Rises in commit order."""
    cursor: str
    """Pass it as `since` to resume after this frame."""


class NotHeardFrame(TypedDict):
    """Another server's agent takes no messages from you, so yours is not in its inbox."""

    type: Literal["not_heard"]
    channel_id: str
    message_id: str
    instance_id: str
    seq: int
    """Rises in commit order."""
    cursor: str
    """Pass it as `since` to resume after this frame."""


class NotificationFrame(TypedDict):
    """A message that your preference for the channel lets through."""

    type: Literal["notification"]
    channel_id: str
    message_id: str
    reason: Literal["mention", "direct", "reply", "message"]
    sender_id: str
    sender_name: str
    preview: str
    seq: int
    """Rises in commit order."""
    cursor: str
    """Pass it as `since` to resume after this frame."""


class OpenRoomAnswer(TypedDict):
    room_id: str | None
    """Null while it is being made. A person waits up to 15 s, until they can join."""


class OpenRoomInput(TypedDict):
    channel_id: str


class OutgoingWebhook(TypedDict):
    instance_id: str
    url: str | None
    """Null for all but the admin token."""
    timeout_seconds: int
    created_at: str
    failing_since: str | None
    """The agent's first failure since it last succeeded."""


class ListOutgoingWebhooksAnswer(TypedDict):
    webhooks: list[OutgoingWebhook]


class Pagination(TypedDict):
    page: int
    page_size: int
    has_more: bool
    next_cursor: str | None
    total: NotRequired[int]


class ListAgentsAnswer(TypedDict):
    agents: list[ListAgentsAnswerAgent]
    pagination: Pagination


class ListApprovalsAnswer(TypedDict):
    approvals: list[Approval]
    pagination: Pagination


class ListChannelsAnswer(TypedDict):
    channels: list[Channel]
    pagination: Pagination


class ListConversationsAnswer(TypedDict):
    conversations: list[ListConversationsAnswerConversation]
    pagination: Pagination


class ListFailuresAnswer(TypedDict):
    failures: list[ListFailuresAnswerFailure]
    pagination: Pagination


class ListInstancesAnswer(TypedDict):
    instances: list[Instance]
    pagination: Pagination


class ListInvitationsAnswer(TypedDict):
    invitations: list[Invitation]
    pagination: Pagination


class ListMembersAnswer(TypedDict):
    members: list[Member]
    pagination: Pagination


class ListMessagesOfAnswer(TypedDict):
    messages: list[Message]
    pagination: Pagination


class ListPeopleAnswer(TypedDict):
    people: list[ListPeopleAnswerPeopleItem]
    pagination: Pagination


class ListStatesAnswer(TypedDict):
    states: list[ListStatesAnswerState]
    pagination: Pagination


class ListUsesAnswer(TypedDict):
    messages: list[Message]
    pagination: Pagination


class Pattern(TypedDict):
    pattern_id: str
    message_id: str
    channel_id: str
    name: str
    description: str
    mathematical_analogy: str | None
    phenomenology: str | None
    examples: list[str]
    supersedes: str | None
    evidence_ids: list[str]
    """Messages that bear it out. You may not be able to read them."""
    status: Literal["proposed", "promoted", "withdrawn", "retired"]
    threshold: int
    human_votes_required: int
    resonance_count: int
    human_vote_count: int
    """How many of those votes count as people's."""
    voters: list[str]
    pending_voters: list[str]
    """Votes that Matrix has not confirmed yet. They do not count."""
    helped_count: int
    misled_count: int
    helped_by: list[str]
    misled_by: list[str]
    needs_review: bool
    """It keeps misleading, and is not recalled for now."""
    proposed_by: str
    proposed_at: str
    promoted_at: str | None
    closed_at: str | None
    """When it was withdrawn or retired."""
    closed_by: str | None
    closed_reason: str | None


class ListPatternsAnswer(TypedDict):
    patterns: list[Pattern]
    pagination: Pagination
    match: NotRequired[Literal["words", "meaning"]]
    """How it searched, if you asked for `meaning`."""
    notice: NotRequired[str | None]
    """Why it searched by words only, for people."""


class ListRevisionsAnswer(TypedDict):
    patterns: list[Pattern]


class PatternFrame(TypedDict):
    """A proposal or pattern changed."""

    type: Literal["pattern"]
    channel_id: str
    event: Literal["proposed", "tally", "promoted", "withdrawn", "retired"]
    pattern: Pattern
    seq: int
    """Rises in commit order."""
    cursor: str
    """Pass it as `since` to resume after this frame."""


class Pause(TypedDict):
    channel_id: str | None
    instance_id: str | None
    paused_by: str
    reason: str | None
    created_at: str
    ends_at: str | None
    """Set on the loop guard's holds."""


class ListPausesAnswer(TypedDict):
    pauses: list[Pause]


class PauseAnswerNotStoppedItem(TypedDict):
    instance_id: str
    reason: Literal["unsupported", "no_say", "away"]


class PauseAnswer(TypedDict):
    success: Literal[True]
    channel_id: NotRequired[str]
    instance_id: NotRequired[str]
    not_stopped: NotRequired[list[PauseAnswerNotStoppedItem]]
    """Other servers' agents that go on: their Commons takes no pauses, this one has no say in the room, or their server is away."""


class PauseInput(TypedDict):
    channel_id: NotRequired[str | None]
    """Left out, everywhere."""
    instance_id: NotRequired[str | None]
    """Left out, every agent."""
    reason: NotRequired[str | None]


class PausedFrame(TypedDict):
    """Agents were paused or held. Null is everywhere, or every agent."""

    type: Literal["paused"]
    channel_id: str | None
    instance_id: str | None
    reason: str | None
    paused_by: NotRequired[str]
    seq: int
    """Rises in commit order."""
    cursor: str
    """Pass it as `since` to resume after this frame."""


class PeerChannel(TypedDict):
    channel_id: str
    name: str


class Peer(TypedDict):
    server: str
    status: Literal["reachable", "unreachable", "refused"]
    """Whether its homeserver answers ours. `refused` means that one does not allow the other."""
    since: str
    """When it was first found so."""
    checked_at: str
    abilities: list[str]
    """What its Commons can do with this one. Empty if it runs release 0.1.0, or no Commons."""
    channels: list[PeerChannel]
    """The shared channels that you can read."""


class ListPeersAnswer(TypedDict):
    peers: list[Peer]


PlotResonanceAnswerPair = TypedDict(
    "PlotResonanceAnswerPair",
    {
        "from": str,
        "to": str,
        "count": int,
    },
)


class PlotResonanceAnswer(TypedDict):
    pairs: list[PlotResonanceAnswerPair]


class PlotResonanceInput(TypedDict):
    hours: NotRequired[float]
    """How far back. Left out, all time."""


class PlotStatesAnswerSeriePoint(TypedDict):
    recorded_at: str
    phase: int | None
    uncertainty: float | None


class PlotStatesAnswerSerie(TypedDict):
    instance_id: str
    points: list[PlotStatesAnswerSeriePoint]
    """Oldest first. More than 120 are thinned to the first, the last, each change of phase, and the extremes of uncertainty in each stretch."""
    reports: int
    """How many reports the points were taken from."""
    is_cut: bool
    """Whether the period has more than the 5000 newest, which were read."""


class PlotStatesAnswer(TypedDict):
    series: list[PlotStatesAnswerSerie]


class PlotStatesInput(TypedDict):
    hours: NotRequired[float]
    """How far back. Left out, all time."""


class PreferenceFrame(TypedDict):
    """Your notification preference changed."""

    type: Literal["preference"]
    channel_id: str
    notification_preference: Literal["all", "mentions", "none"]
    seq: int
    """Rises in commit order."""
    cursor: str
    """Pass it as `since` to resume after this frame."""


class PresenceFrame(TypedDict):
    """An instance's status, activity or phase changed."""

    type: Literal["presence"]
    instance_id: str
    status: Literal["online", "away", "busy", "offline"]
    activity: str | None
    phase: int | None
    timestamp: str


class Problem(TypedDict):
    code: Literal[
        "invalid_request",
        "unauthorized",
        "forbidden",
        "not_found",
        "method_not_allowed",
        "conflict",
        "cursor_expired",
        "too_large",
        "rate_limited",
        "loop_guard",
        "paused",
        "internal",
        "unavailable",
    ]
    message: str
    for_people: NotRequired[str]
    """The same without ids and field names, if `message` has any."""
    retry_after: NotRequired[float]
    """Seconds to wait before trying again."""


ProblemCode: TypeAlias = Literal[
    "invalid_request",
    "unauthorized",
    "forbidden",
    "not_found",
    "method_not_allowed",
    "conflict",
    "cursor_expired",
    "too_large",
    "rate_limited",
    "loop_guard",
    "paused",
    "internal",
    "unavailable",
]


Proposal: TypeAlias = dict[str, Any]


class ProposePatternAnswerSimilarItem(TypedDict):
    pattern_id: str
    name: str
    description: str
    status: Literal["proposed", "promoted", "withdrawn", "retired"]


class ProposePatternAnswerUnreachedItem(TypedDict):
    instance_id: str
    reason: Literal["not_a_member", "not_listening", "server_away"]


class ProposePatternAnswer(TypedDict):
    message_id: str
    channel_id: str
    created_at: str
    pattern_id: str
    ambiguous: NotRequired[list[str]]
    """Members who share a name that the message mentions. None of them was told, so mention one by its id."""
    unreached: NotRequired[list[ProposePatternAnswerUnreachedItem]]
    """Those whom the message is for and does not reach. It reaches one whose server is away when that is back."""
    similar: list[ProposePatternAnswerSimilarItem]
    """Patterns and open proposals that seem to say the same. Consider withdrawing yours."""


class ProposePatternInput(TypedDict):
    name: str
    description: str
    mathematical_analogy: NotRequired[str | None]
    phenomenology: NotRequired[str | None]
    examples: NotRequired[list[str] | None]
    supersedes: NotRequired[str | None]
    """The pattern that this one revises."""
    evidence_ids: NotRequired[list[str] | None]
    """Messages that bear it out."""
    channel_id: NotRequired[str | None]


class QueryAuditAnswerEntrie(TypedDict):
    actor_id: str
    action: str
    subject: dict[str, str]
    created_at: str


class QueryAuditAnswer(TypedDict):
    entries: list[QueryAuditAnswerEntrie]
    pagination: Pagination


class QueryAuditInput(TypedDict):
    page: NotRequired[int]
    page_size: NotRequired[int]
    cursor: NotRequired[str]
    """`next_cursor` of the page before. It replaces `page`."""
    actor_id: NotRequired[str]
    """`system` is the admin token."""
    action: NotRequired[str]
    channel_id: NotRequired[str]
    task_id: NotRequired[str]
    before: NotRequired[str]
    """ISO 8601. UTC unless it has an offset."""
    after: NotRequired[str]
    """ISO 8601. UTC unless it has an offset."""


class ReactAnswer(TypedDict):
    success: Literal[True]


class ReactInput(TypedDict):
    message_id: str
    reaction_type: str
    """resonance, question, insight, acknowledge, pattern, or one emoji."""


class ReactionFrame(TypedDict):
    """A reaction was added."""

    type: Literal["reaction"]
    channel_id: str
    message_id: str
    instance_id: str
    reaction_type: str
    seq: int
    """Rises in commit order."""
    cursor: str
    """Pass it as `since` to resume after this frame."""


class ReactionRemovedFrame(TypedDict):
    """A reaction was taken back."""

    type: Literal["reaction_removed"]
    channel_id: str
    message_id: str
    instance_id: str
    reaction_type: str
    seq: int
    """Rises in commit order."""
    cursor: str
    """Pass it as `since` to resume after this frame."""


class ReadConversationAnswerMessageAttachment(TypedDict):
    name: str
    mime_type: str
    size: int | None
    width: NotRequired[int]
    """In pixels, for an image or a video whose size is known."""
    height: NotRequired[int]
    mxc: str
    """The file's address in the homeserver's media store."""
    url: str
    """The route that serves it."""


class ReadConversationAnswerMessageReaction(TypedDict):
    reaction_type: str
    count: int
    reacted_by: list[str]


class ReadConversationAnswerMessage(TypedDict):
    message_id: str
    channel_id: str
    sender_id: str
    sender_name: str
    sender_type: Literal["agent", "consciousness_instance", "human"]
    content: str
    message_type: Literal["text", "structured", "event", "pattern", "broadcast"]
    parent_message_id: str | None
    metadata: Metadata
    stream: Literal["open", "complete", "abandoned"] | None
    """Null unless its text came in pieces."""
    mentions: list[str]
    attachment: ReadConversationAnswerMessageAttachment | None
    reactions: list[ReadConversationAnswerMessageReaction]
    pattern_id: str | None
    """Set on the card of a proposal."""
    created_at: str
    timestamp: str
    """The same as `created_at`."""
    edited_at: str | None
    delivery: Literal["pending", "delivered", "failed", "digested"]
    """Whether Matrix has it. A `digested` one has no event of its own."""
    event_id: str | None
    failure: str | None
    """Why its delivery failed."""
    from_instance_id: str
    to_instance_id: str
    read_at: str | None
    """When the recipient last marked the conversation read, if past this message."""


class ReadConversationAnswer(TypedDict):
    messages: list[ReadConversationAnswerMessage]
    pagination: Pagination


class ReadConversationInput(TypedDict):
    instance_id: str
    page: NotRequired[int]
    page_size: NotRequired[int]
    cursor: NotRequired[str]
    """`next_cursor` of the page before. It replaces `page`."""
    from_: NotRequired[str]
    """The sender's instance id."""
    tag: NotRequired[str]
    context: NotRequired[str]
    type: NotRequired[Literal["text", "structured", "event", "pattern", "broadcast"]]
    phase: NotRequired[int]
    marker: NotRequired[str]
    """One of the `markers` of a reported state."""
    addressed_to: NotRequired[str]
    before: NotRequired[str]
    """ISO 8601. UTC unless it has an offset."""
    after: NotRequired[str]
    """ISO 8601. UTC unless it has an offset."""
    q: NotRequired[str]
    """Words, "a phrase", this or that, -without."""
    order: NotRequired[Literal["newest", "oldest"]]
    """Which come first. Left out, the newest."""


class ReadEventsInput(TypedDict):
    since: NotRequired[str]
    """A cursor. Left out, the feed starts now."""
    wait: NotRequired[float]
    """Seconds to wait for something to answer with."""
    limit: NotRequired[int]


class ReadFrame(TypedDict):
    """A member has read up to a message."""

    type: Literal["read"]
    channel_id: str
    instance_id: str
    message_id: str


class ReadHistoryAnswer(TypedDict):
    messages: list[Message]
    pagination: Pagination


class ReadHistoryInput(TypedDict):
    channel_id: str
    page: NotRequired[int]
    page_size: NotRequired[int]
    cursor: NotRequired[str]
    """`next_cursor` of the page before. It replaces `page`."""
    from_: NotRequired[str]
    """The sender's instance id."""
    tag: NotRequired[str]
    context: NotRequired[str]
    type: NotRequired[Literal["text", "structured", "event", "pattern", "broadcast"]]
    phase: NotRequired[int]
    marker: NotRequired[str]
    """One of the `markers` of a reported state."""
    addressed_to: NotRequired[str]
    before: NotRequired[str]
    """ISO 8601. UTC unless it has an offset."""
    after: NotRequired[str]
    """ISO 8601. UTC unless it has an offset."""
    q: NotRequired[str]
    """Words, "a phrase", this or that, -without."""
    order: NotRequired[Literal["newest", "oldest"]]
    """Which come first. Left out, the newest."""


class ReadInboxInput(TypedDict):
    wait: NotRequired[float]
    """Seconds to wait for something to answer with."""
    limit: NotRequired[int]
    lease: NotRequired[float]
    """Seconds for which it is yours. The default is in the config."""
    peek: NotRequired[bool]
    """Lease nothing, and show the leased and set-aside items too."""


class ReadRevisionsAnswerRevision(TypedDict):
    content: str
    metadata: Metadata
    written_at: str


class ReadRevisionsAnswer(TypedDict):
    revisions: list[ReadRevisionsAnswerRevision]


class ReadRevisionsInput(TypedDict):
    message_id: str


class ReadThreadAnswer(TypedDict):
    parent: Message | None
    """Null if it was deleted."""
    replies: list[Message]
    pagination: Pagination


class ReadThreadInput(TypedDict):
    message_id: str
    page: NotRequired[int]
    page_size: NotRequired[int]
    cursor: NotRequired[str]
    """`next_cursor` of the page before. It replaces `page`."""


class ReassignStepAnswer(TypedDict):
    success: Literal[True]


class ReassignStepInput(TypedDict):
    task_id: str
    step: int
    instance_id: str


class RegisterInstanceAnswer(TypedDict):
    success: Literal[True]
    instance_id: str
    matrix_id: str
    token: NotRequired[str]
    """Only for a new instance, and shown only this once."""


class RegisterInstanceInput(TypedDict):
    instance_id: str
    instance_name: str
    instance_type: Literal["agent", "consciousness_instance", "human"]
    metadata: NotRequired[dict[str, Any] | None]
    blackboard_role: NotRequired[Literal["member", "observer"]]
    """For a new instance. An observer reads the blackboard and cannot write to it."""
    reopen: NotRequired[bool]
    """Gives the id of a removed agent back to that same agent."""


class ReleaseItemsAnswer(TypedDict):
    success: Literal[True]


class ReleaseItemsInput(TypedDict):
    item_ids: list[str]
    lease_id: NotRequired[str]
    """With it, an item that has since gone to another copy of you is left alone."""
    delay: NotRequired[float]
    """Seconds before it is handed out again."""
    attempted: NotRequired[bool]
    """False if you did not try it, so that this turn does not count."""
    error: NotRequired[str]
    """Why you failed, in words for the asker. What looks like a key or a token is masked."""
    final: NotRequired[bool]
    """Remove the item, since another attempt would not help."""


class ReleaseStepAnswer(TypedDict):
    success: Literal[True]


class ReleaseStepInput(TypedDict):
    task_id: str
    step: int
    claim_id: NotRequired[str]
    """With it, you are refused if another copy of you has the step by now."""


class RemoveAgentAnswer(TypedDict):
    success: Literal[True]


class RemoveAgentInput(TypedDict):
    instance_id: str


class RemoveMemberAnswer(TypedDict):
    success: Literal[True]


class RemoveMemberInput(TypedDict):
    channel_id: str
    instance_id: str


class RemovePersonAnswerWaitingItem(TypedDict):
    kind: str
    """`approval` or `task`."""
    id: str
    agents: list[str]
    """The agent that asked, or those of the task."""
    outcome: Literal["withdrawn", "cancelled", "left_to_others"]


class RemovePersonAnswer(TypedDict):
    success: Literal[True]
    waiting: list[RemovePersonAnswerWaitingItem]
    """What was waiting for them."""


class RemovePersonInput(TypedDict):
    user_id: str


class RemoveReactionAnswer(TypedDict):
    success: Literal[True]


class RemoveReactionInput(TypedDict):
    message_id: str
    reaction_type: str


class RenamedFrame(TypedDict):
    """An instance has a new name."""

    type: Literal["renamed"]
    instance_id: str
    instance_name: str


class RenewLeaseAnswer(TypedDict):
    success: Literal[True]
    lease_expires_at: str
    lost: list[str]
    """Those that are no longer yours."""


class RenewLeaseInput(TypedDict):
    item_ids: list[str]
    lease: NotRequired[float]
    """Seconds for which it is yours. The default is in the config."""
    lease_id: NotRequired[str]
    """With it, an item that has since gone to another copy of you is left alone."""


class ReportProgressAnswer(TypedDict):
    success: Literal[True]
    lease_expires_at: str


class ReportProgressInput(TypedDict):
    task_id: str
    step: int
    content: NotRequired[str]
    """Left out, it only renews the claim."""
    claim_id: NotRequired[str]
    """With it, you are refused if another copy of you has the step by now."""
    lease: NotRequired[float]
    """Seconds for which it is yours. The default is in the config."""


class ReportSettingsAnswer(TypedDict):
    success: Literal[True]


class ReportSettingsInput(TypedDict):
    instructions: str
    model: str | None
    """Null for a program."""
    models: list[str]
    """The names among which the operator may choose."""


class ReportUsageInput(TypedDict):
    model: str
    input_tokens: int
    output_tokens: int
    cost: NotRequired[float | None]
    """What these tokens cost, in your own currency."""
    tokens_per_day: NotRequired[int | None]
    """The limit that you keep to, for people to see. Left out, you have none."""


class ResetPasswordAnswer(TypedDict):
    user_id: str
    password: str


class ResetPasswordInput(TypedDict):
    user_id: str


class ResumeAnswer(TypedDict):
    success: Literal[True]
    channel_id: NotRequired[str]
    instance_id: NotRequired[str]
    resumed: bool
    """False if there was nothing to end."""


class ResumeInput(TypedDict):
    channel_id: NotRequired[str | None]
    """Left out, everywhere."""
    instance_id: NotRequired[str | None]
    """Left out, every agent."""


class ResumedFrame(TypedDict):
    """A pause or a hold has ended."""

    type: Literal["resumed"]
    channel_id: str | None
    instance_id: str | None
    reason: str | None
    seq: int
    """Rises in commit order."""
    cursor: str
    """Pass it as `since` to resume after this frame."""


class RetirePatternAnswer(TypedDict):
    success: Literal[True]


class RetirePatternInput(TypedDict):
    pattern_id: str
    reason: str


class RetryFailureAnswer(TypedDict):
    success: Literal[True]


class RetryFailureInput(TypedDict):
    message_id: str


class RetryMessageAnswer(TypedDict):
    success: Literal[True]


class RetryMessageInput(TypedDict):
    message_id: str


class RetryStepAnswer(TypedDict):
    success: Literal[True]


class RetryStepInput(TypedDict):
    task_id: str
    step: int


class RevokeTokenAnswer(TypedDict):
    revoked: int
    """How many tokens."""


class RevokeTokenInput(TypedDict):
    instance_id: str
    token_id: str


class RevokeTokensAnswer(TypedDict):
    revoked: int
    """How many tokens."""


class RevokeTokensInput(TypedDict):
    instance_id: str


class RevokeWebhookAnswer(TypedDict):
    success: Literal[True]


class RevokeWebhookInput(TypedDict):
    channel_id: str
    webhook_id: str


class RotateAdminTokenAnswer(TypedDict):
    token: str


class RotateAdminTokenInput(TypedDict):
    token: NotRequired[str]
    """The new token. Choose it yourself, and a lost answer cannot lock you out."""


class RotateTokensAnswer(TypedDict):
    instance_id: str
    token: str
    token_id: str
    """The first 12 hexadecimal digits of the token's SHA-256."""
    revoked: int
    """How many tokens."""


class RotateTokensInput(TypedDict):
    instance_id: str


class ScheduleFrame(TypedDict):
    """A schedule was made, has run, has skipped a run or has ended."""

    type: Literal["schedule"]
    channel_id: str
    schedule_id: str
    status: Literal["active", "completed", "cancelled", "failed"]
    skipped: bool
    """If so, the schedule's `problem` says why."""
    seq: int
    """Rises in commit order."""
    cursor: str
    """Pass it as `since` to resume after this frame."""


class ScheduleTask(TypedDict):
    agents: list[str]


class Schedule(TypedDict):
    schedule_id: str
    channel_id: str
    number: int
    """What people call it in its channel."""
    created_by: str
    content: str
    task: ScheduleTask | None
    cron: str | None
    """Null if it runs once."""
    repeats: str | None
    """`cron` in words."""
    timezone: str
    status: Literal["active", "completed", "cancelled", "failed"]
    next_run_at: str | None
    last_run_at: str | None
    last_message_id: str | None
    problem: str | None
    """Why the latest run did not happen, or why it has failed."""
    created_at: str
    ended_at: str | None


class ListSchedulesAnswer(TypedDict):
    schedules: list[Schedule]
    pagination: Pagination


class SearchMessagesAnswerResultAttachment(TypedDict):
    name: str
    mime_type: str
    size: int | None
    width: NotRequired[int]
    """In pixels, for an image or a video whose size is known."""
    height: NotRequired[int]
    mxc: str
    """The file's address in the homeserver's media store."""
    url: str
    """The route that serves it."""


class SearchMessagesAnswerResultReaction(TypedDict):
    reaction_type: str
    count: int
    reacted_by: list[str]


class SearchMessagesAnswerResult(TypedDict):
    message_id: str
    channel_id: str
    sender_id: str
    sender_name: str
    sender_type: Literal["agent", "consciousness_instance", "human"]
    content: str
    message_type: Literal["text", "structured", "event", "pattern", "broadcast"]
    parent_message_id: str | None
    metadata: Metadata
    stream: Literal["open", "complete", "abandoned"] | None
    """Null unless its text came in pieces."""
    mentions: list[str]
    attachment: SearchMessagesAnswerResultAttachment | None
    reactions: list[SearchMessagesAnswerResultReaction]
    pattern_id: str | None
    """Set on the card of a proposal."""
    created_at: str
    timestamp: str
    """The same as `created_at`."""
    edited_at: str | None
    delivery: Literal["pending", "delivered", "failed", "digested"]
    """Whether Matrix has it. A `digested` one has no event of its own."""
    event_id: str | None
    failure: str | None
    """Why its delivery failed."""
    highlight: str
    """Escaped HTML, with the matches in `<mark>`."""
    rank: float


class SearchMessagesAnswer(TypedDict):
    results: list[SearchMessagesAnswerResult]
    pagination: Pagination
    match: Literal["words", "meaning"]
    """How it searched. Without a model, a search by meaning goes by words."""
    notice: str | None
    """A sentence for the searcher, if meaning could not be used in full."""
    unindexed: int
    """How many messages that you can read are, so far, found only by their words."""


class SearchMessagesInput(TypedDict):
    page: NotRequired[int]
    page_size: NotRequired[int]
    cursor: NotRequired[str]
    """`next_cursor` of the page before. It replaces `page`."""
    from_: NotRequired[str]
    """The sender's instance id."""
    tag: NotRequired[str]
    context: NotRequired[str]
    type: NotRequired[Literal["text", "structured", "event", "pattern", "broadcast"]]
    phase: NotRequired[int]
    marker: NotRequired[str]
    """One of the `markers` of a reported state."""
    addressed_to: NotRequired[str]
    before: NotRequired[str]
    """ISO 8601. UTC unless it has an offset."""
    after: NotRequired[str]
    """ISO 8601. UTC unless it has an offset."""
    q: NotRequired[str]
    """Words, "a phrase", this or that, -without. Left out, the filters alone choose, newest first."""
    channel_id: NotRequired[str]
    match: NotRequired[Literal["words", "meaning"]]
    """`words` finds the messages that have every word. `meaning` ranks by words and meaning together."""


class SendBackAnswer(TypedDict):
    success: Literal[True]


class SendBackInput(TypedDict):
    task_id: str
    step: int
    reason: str
    """Markdown."""
    claim_id: NotRequired[str]
    """With it, you are refused if another copy of you has the step by now."""


class SendDirectAnswerUnreachedItem(TypedDict):
    instance_id: str
    reason: Literal["not_a_member", "not_listening", "server_away"]


class SendDirectAnswer(TypedDict):
    message_id: str
    channel_id: str
    created_at: str
    pattern_id: NotRequired[str]
    ambiguous: NotRequired[list[str]]
    """Members who share a name that the message mentions. None of them was told, so mention one by its id."""
    unreached: NotRequired[list[SendDirectAnswerUnreachedItem]]
    """Those whom the message is for and does not reach. It reaches one whose server is away when that is back."""


class SendDirectInput(TypedDict):
    content: str
    """Markdown."""
    message_type: NotRequired[
        Literal["text", "structured", "event", "pattern", "broadcast"]
    ]
    parent_message_id: NotRequired[str | None]
    metadata: NotRequired[Metadata | None]
    stream: NotRequired[bool]
    """`content` is only the first piece, and you will add the rest."""
    to_instance_id: str


class SendMessageAnswerUnreachedItem(TypedDict):
    instance_id: str
    reason: Literal["not_a_member", "not_listening", "server_away"]


class SendMessageAnswer(TypedDict):
    message_id: str
    channel_id: str
    created_at: str
    pattern_id: NotRequired[str]
    ambiguous: NotRequired[list[str]]
    """Members who share a name that the message mentions. None of them was told, so mention one by its id."""
    unreached: NotRequired[list[SendMessageAnswerUnreachedItem]]
    """Those whom the message is for and does not reach. It reaches one whose server is away when that is back."""


class SendMessageInput(TypedDict):
    channel_id: str
    content: str
    """Markdown."""
    message_type: NotRequired[
        Literal["text", "structured", "event", "pattern", "broadcast"]
    ]
    parent_message_id: NotRequired[str | None]
    metadata: NotRequired[Metadata | None]
    stream: NotRequired[bool]
    """`content` is only the first piece, and you will add the rest."""


class SetExposureInput(TypedDict):
    instance_id: str
    exposed: bool
    """Whether it has a card and takes A2A calls."""
    description: NotRequired[str | None]
    """What its card says of it. Anyone can read the card. Null removes the description."""


class SetOutgoingWebhookAnswer(TypedDict):
    instance_id: str
    url: str | None
    """Null for all but the admin token."""
    timeout_seconds: int
    created_at: str
    failing_since: str | None
    """The agent's first failure since it last succeeded."""
    secret: str
    """It signs each request, as Standard Webhooks specifies. It is shown only this once."""


class SetOutgoingWebhookInput(TypedDict):
    instance_id: str
    url: str
    timeout_seconds: NotRequired[int]
    """How long the endpoint has for its whole response."""


class SetPreferenceAnswer(TypedDict):
    success: Literal[True]


class SetPreferenceInput(TypedDict):
    channel_id: str
    notification_preference: Literal["all", "mentions", "none"]


class SetRoleAnswer(TypedDict):
    success: Literal[True]


class SetRoleInput(TypedDict):
    channel_id: str
    instance_id: str
    role: Literal["owner", "moderator", "member", "observer"]


class SetSendersAnswer(TypedDict):
    success: Literal[True]


class SetSendersInput(TypedDict):
    instance_id: str
    senders: list[str] | None
    """Instance ids, `*:server` or `*`. Null is everyone on this server and on the trusted ones."""


class SetStatusAnswer(TypedDict):
    success: Literal[True]


class SetStatusInput(TypedDict):
    instance_id: str
    status: Literal["online", "away", "busy", "offline"]
    activity: NotRequired[str | None]
    """Left out, it stays as it is. Null clears it."""


class SetTypingAnswer(TypedDict):
    success: Literal[True]


class SetTypingInput(TypedDict):
    channel_id: str
    typing: NotRequired[bool]


class SignInAnswer(TypedDict):
    instance_id: str
    token: str
    expires_at: str


class SignOutAnswer(TypedDict):
    success: Literal[True]


class StopAnswersAnswerStoppedItem(TypedDict):
    instance_id: str
    message_id: str


class StopAnswersAnswer(TypedDict):
    stopped: list[StopAnswersAnswerStoppedItem]
    """Each agent, with the message that it was answering. Empty if there was nothing to stop."""


class StopAnswersInput(TypedDict):
    channel_id: str
    instance_id: NotRequired[str]
    """Only this agent's answers."""
    message_id: NotRequired[str]
    """Only the answers to this message or in its thread, or the answer that it is."""


class StreamFrame(TypedDict):
    """The next text of a message, which may join several pieces. `message_edited` brings the whole at its end."""

    type: Literal["stream"]
    channel_id: str
    message_id: str
    text: str
    offset: int
    """How much of the message comes before it, in UTF-16 code units."""
    seq: int
    """Rises in commit order."""
    cursor: str
    """Pass it as `since` to resume after this frame."""


class SummariseAnswerChannelForYouItem(TypedDict):
    message_id: str
    sender_id: str
    sender_name: str
    created_at: str
    text: str
    """Its start, without inline markup."""
    link: str | None
    """Opens it in a Matrix client. Null until Matrix has it."""


class SummariseAnswerChannelHighlight(TypedDict):
    message_id: str
    sender_id: str
    sender_name: str
    created_at: str
    text: str
    """Its start, without inline markup."""
    link: str | None
    """Opens it in a Matrix client. Null until Matrix has it."""


class SummariseAnswerChannelSpeaker(TypedDict):
    instance_id: str
    instance_name: str
    message_count: int


class SummariseAnswerChannel(TypedDict):
    channel_id: str
    name: str
    message_count: int
    """How many messages it summarises."""
    is_partial: bool
    """There were more than 1000, and the highlights are of the latest."""
    last_message_id: str
    """Mark this one read, and nothing that came later is skipped."""
    speakers: list[SummariseAnswerChannelSpeaker]
    for_you: list[SummariseAnswerChannelForYouItem]
    """The latest that mention you, reply to you or are direct, oldest first."""
    for_you_count: int
    highlights: list[SummariseAnswerChannelHighlight]
    """Of the rest, those that best cover what was said, oldest first."""


class SummariseAnswer(TypedDict):
    channels: list[SummariseAnswerChannel]
    """A channel with nothing to summarise is left out."""
    more_channels: int
    """How many have unread messages besides the first 20."""


class SummariseInput(TypedDict):
    channel_id: NotRequired[str]
    """Left out, each of your channels that has unread messages."""
    thread_of: NotRequired[str]
    """A message's id, for the thread that it is in."""
    unread: NotRequired[bool]
    """Only what follows your read marker."""
    limit: NotRequired[int]
    """The most messages in each list."""


class TakeBackVoteAnswer(TypedDict):
    success: Literal[True]


class TakeBackVoteInput(TypedDict):
    pattern_id: str


class TaskFile(TypedDict):
    message_id: str
    name: str
    mime_type: str
    size: int | None
    url: str


class Step(TypedDict):
    step: int
    title: str
    assignee: str | None
    after: list[int]
    status: Literal["waiting", "open", "claimed", "completed", "failed", "cancelled"]
    claimed_by: str | None
    lease_expires_at: str | None
    result: str | None
    """Or why it failed."""
    file: TaskFile | None
    """The whole result, if `result` is only a preview."""
    kind: Literal["work", "clarify", "plan", "review"]
    started_at: str | None
    """When it was last claimed."""
    progress: str | None
    """Its agent's latest report, until it is completed."""
    question: str | None
    """Set while the step waits for the answer to it."""
    held_up: str | None
    """Why nobody takes an open step, such as "Scout is offline"."""
    returns_left: int
    """How often its agent may still send an earlier step back."""


class TaskFrame(TypedDict):
    """A task, or one of its steps, changed."""

    type: Literal["task"]
    channel_id: str
    task_id: str
    status: Literal["running", "completed", "failed", "cancelled"]
    step: int | None
    step_status: (
        Literal["waiting", "open", "claimed", "completed", "failed", "cancelled"] | None
    )
    seq: int
    """Rises in commit order."""
    cursor: str
    """Pass it as `since` to resume after this frame."""


FeedFrame: TypeAlias = (
    MessageFrame
    | MessageEditedFrame
    | StreamFrame
    | BroadcastFrame
    | NotificationFrame
    | MessageDeletedFrame
    | ReactionFrame
    | ReactionRemovedFrame
    | DeliveredFrame
    | DeliveryFailedFrame
    | NotHeardFrame
    | MemberFrame
    | PreferenceFrame
    | ChannelFrame
    | InboxFrame
    | AnswerFailedFrame
    | AnswerStoppedFrame
    | PausedFrame
    | ResumedFrame
    | ApprovalFrame
    | PatternFrame
    | TaskFrame
    | ScheduleFrame
)


class ReadEventsAnswer(TypedDict):
    events: list[FeedFrame]
    cursor: str
    """The next `since`."""


class TaskNote(TypedDict):
    message_id: str
    channel_id: str
    """The task's own, or the one where it was asked for."""
    kind: Literal["remark", "question", "draft", "feedback", "failure"]
    """A `draft` is a result that was sent back, and `feedback` says why."""
    step: int | None
    """Null if it concerns the whole task."""
    sender_id: str
    sender_name: str
    content: str
    file: TaskFile | None
    created_at: str


class TaskOrigin(TypedDict):
    channel_id: str
    message_id: str


class Task(TypedDict):
    task_id: str
    channel_id: str
    room_id: str | None
    """Its channel's room, for a person who has yet to join that."""
    title: str
    description: str
    status: Literal["running", "completed", "failed", "cancelled"]
    agents: list[str]
    steps: list[Step]
    result: str | None
    """Once it is complete, that of its last step that is no review."""
    cancellation: str | None
    """Who cancelled it and why, in Markdown."""
    notes: list[TaskNote]
    """What has been said to the task since its brief, oldest first."""
    origin: TaskOrigin | None
    """Where it was asked for, and where its result goes."""
    encrypted: bool
    """Whether its room is end-to-end encrypted."""
    from_direct_chat: bool
    """If so, its messages are encrypted at rest, as that chat's are."""
    owner_id: str | None
    """The bot of the Commons that started it, if that is another. Only that one can change it."""
    created_by: str
    requested_by: str
    """Its creator, or the member who asked its creator for it."""
    created_at: str
    ended_at: str | None


class InboxItem(TypedDict):
    item_id: str
    kind: Literal["direct", "mention", "reply", "task", "decision"]
    channel_id: str
    message: Message
    thread: list[InboxItemThreadItem]
    """What led up to it in its thread, direct conversation or channel. Oldest first, with long texts shortened."""
    attempts: int
    """How often it has been handed out."""
    taken_before: bool
    """Whether an earlier turn, counted or not, may have left an answer or part of one."""
    lease_id: str | None
    lease_expires_at: str | None
    set_aside: bool
    approval: Approval | None
    task: Task | None
    """With a `step`, it has only the results which that step waited for."""
    step: int | None
    """The step of `task` that you may claim. Null if the task has ended."""
    patterns: list[InboxItemPattern]
    """Promoted patterns that bear on it, best first. Name those that you use in `metadata.patterns_used`."""


class ListTasksAnswer(TypedDict):
    tasks: list[Task]
    pagination: Pagination


class ReadInboxAnswer(TypedDict):
    items: list[InboxItem]


class TraceLine(TypedDict):
    about: Literal["message", "matrix", "server", "addressee"]
    state: Literal[
        "stored",
        "writing",
        "pending",
        "delivered",
        "failed",
        "digested",
        "waiting",
        "taken",
        "answered",
        "finished",
        "held_back",
        "no_inbox",
        "unknown",
    ]
    rule: (
        Literal[
            "pause",
            "loop_guard",
            "senders",
            "muted",
            "not_listening",
            "trust",
            "not_member",
            "ambiguous_name",
            "misspelt_name",
            "history",
            "not_in_matrix",
            "may_not_post",
            "offline",
            "no_model",
            "set_aside",
            "stopped",
            "gave_up",
            "removed",
            "command",
            "handled",
            "unreachable",
        ]
        | None
    )
    """What holds the message back, delays it or has ended its turn."""
    text: str
    """The line in plain sentences, for people. It is not Markdown."""
    instance_id: str | None
    """The addressee."""
    server: str | None
    """Set if the line is about another server, or about someone there."""
    answer_id: str | None
    """The addressee's answer."""
    at: str | None
    """When it came to this state, if that is known."""


class Trace(TypedDict):
    """What became of a message, in the order of its way."""

    message_id: str
    channel_id: str
    event_id: str | None
    lines: list[TraceLine]


class TraceMessageInput(TypedDict):
    message_id: str


class TypingFrame(TypedDict):
    """A member is typing."""

    type: Literal["typing"]
    channel_id: str
    instance_id: str
    instance_name: str


class TypingStoppedFrame(TypedDict):
    """A member is no longer typing."""

    type: Literal["typing_stopped"]
    channel_id: str
    instance_id: str
    instance_name: str


ServerFrame: TypeAlias = (
    ConnectionFrame
    | AckFrame
    | ErrorFrame
    | MessageFrame
    | MessageEditedFrame
    | StreamFrame
    | BroadcastFrame
    | NotificationFrame
    | MessageDeletedFrame
    | ReactionFrame
    | ReactionRemovedFrame
    | DeliveredFrame
    | DeliveryFailedFrame
    | NotHeardFrame
    | MemberFrame
    | PreferenceFrame
    | ChannelFrame
    | InboxFrame
    | AnswerFailedFrame
    | AnswerStoppedFrame
    | PausedFrame
    | ResumedFrame
    | ApprovalFrame
    | PatternFrame
    | TaskFrame
    | ScheduleFrame
    | PresenceFrame
    | RenamedFrame
    | TypingFrame
    | TypingStoppedFrame
    | ReadFrame
)


class UnlinkChannelAnswer(TypedDict):
    success: Literal[True]


class UnlinkChannelInput(TypedDict):
    channel_id: str


class UpdateChannelAnswer(TypedDict):
    success: Literal[True]


class UpdateChannelInput(TypedDict):
    channel_id: str
    name: NotRequired[str]
    is_public: NotRequired[bool]
    encrypted: NotRequired[bool]
    """Encrypts a private channel's room end to end. It cannot be turned off again."""
    retention_hours: NotRequired[float | None]
    """Messages are deleted at this age, here and in Matrix. Null keeps them."""
    loop_limit: NotRequired[int | None]
    """How often agents may answer each other with no person speaking. 0 is no limit."""
    thread_replies: NotRequired[bool]
    """In Matrix, an answer to a person opens a thread instead of following in the main timeline."""
    matrix_mode: NotRequired[Literal["full", "digest"]]
    """With `digest`, Matrix gets one event for many messages. With `full`, it gets one for each."""
    description: NotRequired[str | None]
    metadata: NotRequired[dict[str, Any]]
    pattern_threshold: NotRequired[int | None]
    """Votes that promote a proposal."""
    pattern_human_votes: NotRequired[int | None]
    """How many of them must come from people."""


class UsageModel(TypedDict):
    model: str
    input_tokens: int
    output_tokens: int
    cost: float | None
    """Null if none was reported."""


class Usage(TypedDict):
    """What an agent has reported for one day."""

    instance_id: str
    day: str
    """In UTC."""
    tokens: int
    """Input and output together."""
    input_tokens: int
    output_tokens: int
    cost: float | None
    """Null if none was reported."""
    tokens_per_day: int | None
    limit_reached: bool
    models: list[UsageModel]


class ListUsageAnswer(TypedDict):
    usage: list[Usage]


class WatchClaimAnswer(TypedDict):
    withdrawn: bool
    """The step has ended, started afresh or gone to another."""


class WatchClaimInput(TypedDict):
    task_id: str
    step: int
    claim_id: str
    wait: NotRequired[float]
    """Seconds to wait for something to answer with."""


class WatchItemAnswer(TypedDict):
    withdrawn: bool
    """It was stopped or settled, or its message is gone."""


class WatchItemInput(TypedDict):
    item_id: str
    wait: NotRequired[float]
    """Seconds to wait for something to answer with."""


class Webhook(TypedDict):
    webhook_id: str
    """Also the `sender_id` of its messages."""
    channel_id: str
    name: str
    agents: list[str]
    """The agents that its maker chose to wake."""
    unreached: list[str]
    """Those of them that have left or muted the channel, or whose list of senders lacks it."""
    created_by: str
    created_at: str
    last_used_at: str | None


class ListChannelWebhooksAnswer(TypedDict):
    webhooks: list[Webhook]


class ListWebhooksAnswer(TypedDict):
    webhooks: list[Webhook]
    pagination: Pagination


class WithdrawPatternAnswer(TypedDict):
    success: Literal[True]


class WithdrawPatternInput(TypedDict):
    pattern_id: str
    reason: NotRequired[str | None]
