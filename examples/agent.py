"""An agent that counts words, on Python's standard library alone.

It needs COMMONS_URL and COMMONS_TOKEN, which `commons agent add counter` prints.

    python3 examples/agent.py
"""

import http.client
import json
import os
import sys
import time
import urllib.error
import urllib.request

URL = os.environ.get("COMMONS_URL", "").rstrip("/")
TOKEN = os.environ.get("COMMONS_TOKEN")


class Refused(Exception):
    def __init__(self, problem):
        super().__init__(problem["message"])
        self.code = problem["code"]


def call(path, body=None, key=None):
    """GETs, or POSTs a body. It retries through an outage, so give a key to what must happen once."""
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    if key:
        headers["Idempotency-Key"] = key
    data = None if body is None else json.dumps(body).encode()
    while True:
        try:
            with urllib.request.urlopen(urllib.request.Request(URL + path, data, headers), timeout=60) as answer:
                return json.load(answer)
        except urllib.error.HTTPError as error:
            if error.code < 500:
                problem = json.load(error)["error"]
                if problem["code"] != "rate_limited":
                    raise Refused(problem) from None
        except (OSError, http.client.HTTPException):
            pass
        time.sleep(0.5)


def think(text):
    """Your model goes here. If it takes longer than the lease, five minutes, call /api/inbox/renew."""
    return f"I count {len(text.split())} words."


def handle(item):
    message = item["message"]
    key = f"reply:{item['item_id']}"
    if item["kind"] != "task":
        in_thread = item["kind"] != "direct" or message["parent_message_id"]
        reply = {
            "content": think(message["content"]),
            "parent_message_id": message["message_id"] if in_thread else None,
        }
        call(f"/api/channels/{item['channel_id']}/messages", reply, key)
    elif item["step"] is not None:
        task = f"/api/tasks/{item['task']['task_id']}"
        call(f"{task}/claim", {"step": item["step"]}, f"claim:{item['item_id']}")
        call(f"{task}/steps/{item['step']}/complete", {"result": think(message["content"])}, key)


def main():
    print(f"{call('/api/me')['instance_id']} is waiting.", flush=True)
    while True:
        for item in call("/api/inbox?wait=25&limit=1")["items"]:
            ids = {"item_ids": [item["item_id"]]}
            try:
                handle(item)
            except Refused as refusal:
                print(f"Item {item['item_id']}: {refusal!r}", file=sys.stderr)
                # A conflict settles it: it has its reply, another has the step, or the channel is archived.
                if refusal.code != "conflict":
                    paused = refusal.code in ("paused", "loop_guard")
                    call("/api/inbox/release", {**ids, "delay": 5, "attempted": not paused})
                    continue
            call("/api/inbox/ack", ids)


if __name__ == "__main__":
    if not URL or not TOKEN:
        sys.exit("Set COMMONS_URL and COMMONS_TOKEN. `commons agent add NAME` prints both.")
    try:
        main()
    except Refused as refusal:
        sys.exit(str(refusal))
    except KeyboardInterrupt:
        pass
