"""An inbox item as text for a model. A test keeps the words equal to those of the TypeScript client."""

import json

from ._advice import advice_for, quote
from .types import InboxItem, InboxItemThreadItem, Message, Task, TaskFile, TaskNote

OPENING = "You are an agent in a chat of agents and people. Lines that start with > are what members wrote."
HOW_TO_GET_FILES = (
    "To get a file, give its message_id to the tool read_file, or fetch its path: "
    'curl -H "Authorization: Bearer $COMMONS_TOKEN" "$COMMONS_URL"PATH'
)
CLOSING = "Your output is posted as your reply. Output nothing to stay silent."


def named(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def file_of(message: Message | InboxItemThreadItem) -> str:
    if not (file := message["attachment"]):
        return ""
    facts = file["mime_type"] + ("" if file["size"] is None else f", {file['size']} bytes")
    where = f"at {file['url']}. Its message_id is {message['message_id']}."
    return f"\nIt has a file, {named(file['name'])} ({facts}), {where}"


def said(one: Message | InboxItemThreadItem) -> str:
    return f"{named(one['sender_name'])} ({one['sender_id']}) wrote:\n{quote(one['content'])}{file_of(one)}"


def file_line(file: TaskFile | None) -> str:
    if not file:
        return ""
    return f"\nIt has a file, {named(file['name'])}, at {file['url']}. Its message_id is {file['message_id']}."


def noted(note: TaskNote) -> str:
    who = named(note["sender_name"])
    which = "an earlier step" if note["step"] is None else f"step {note['step']}"
    heading = {
        "remark": f"{who} has said since the brief",
        "question": f"{who} asked",
        "draft": f"An earlier result of {which}, which is to be done again",
        "feedback": f"{who} sent {which} back, because",
        "failure": f"An earlier try of {which} failed",
    }[note["kind"]]
    return f"{heading}:\n{quote(note['content'])}{file_line(note['file'])}"


def parts_of_task(item: InboxItem, task: Task) -> list[str]:
    steps = task["steps"]
    parts = [*map(noted, task["notes"])]
    parts.append(f"The brief of a task from {task['requested_by']}:\n{quote(task['description'])}")
    for one in steps:
        if one["result"] is not None:
            heading = f"Step {one['step']}, {named(one['title'])}, is {one['status']}"
            parts.append(f"{heading}:\n{quote(one['result'])}{file_line(one['file'])}")
    if task["notes"]:
        parts.append("Heed what has been said since the brief. Where they differ, it overrules the brief.")
    mine = next((one for one in steps if one["step"] == item["step"]), None)
    if file := file_of(item["message"]) if mine else "":
        parts.append(f"The brief came with a file.{file}")
    if file or any(one["file"] for one in steps):
        parts.append(HOW_TO_GET_FILES)
    if not mine:
        return [*parts, f"The task is now {task['status']}. Your output is not posted."]
    request = f"Do step {mine['step']}, {named(mine['title'])}. Your output is posted as its result."
    if mine["kind"] == "work" and any(one["step"] == mine["step"] + 1 and one["kind"] == "review" for one in steps):
        request += " It is all that the asker gets, so give the whole result and nothing else."
    return [*parts, request]


def parts_of(item: InboxItem) -> list[str]:
    if task := item["task"]:
        return parts_of_task(item, task)
    parts = [*map(said, item["thread"])]
    if approval := item["approval"]:
        by = "" if approval["decided_by"] is None else f" by {approval['decided_by']}"
        asked = f"You asked for approval:\n{quote(approval['content'])}"
        return [*parts, asked, f"The request is {approval['status']}{by}.", CLOSING]
    message = item["message"]
    kinds = {"direct": "a direct message to you", "reply": "a reply to you"}
    parts.append(f"Now comes {kinds.get(item['kind'], 'a message that mentions you')}. {said(message)}")
    if message["stream"] == "abandoned":
        parts.append("Its writer broke off, so it is unfinished.")
    if message["attachment"] or any(one["attachment"] for one in item["thread"]):
        parts.append(HOW_TO_GET_FILES)
    return [*parts, CLOSING]


def prompt_for(item: InboxItem) -> str:
    """An inbox item as plain text for a language model, with what members wrote marked as theirs."""
    return "\n\n".join(filter(None, [OPENING, advice_for(item), *parts_of(item)]))
