"""A person in matrix-nio. They send a file to an encrypted room, and print the first file that comes back."""

import asyncio
import io
import json
import sys

from nio import AsyncClient, AsyncClientConfig, MegolmEvent, RoomEncryptedFile
from nio.crypto import decrypt_attachment


async def main(homeserver: str, user: str, password: str, room: str, store: str) -> None:
    client = AsyncClient(homeserver, user, store_path=store, config=AsyncClientConfig(encryption_enabled=True))
    await client.login(password)
    await client.sync(full_state=True)
    await client.keys_upload()

    async def send(content: dict[str, object]) -> None:
        await client.room_send(room, "m.room.message", content, ignore_unverified_devices=True)

    data = b"written in nio"
    upload, keys = await client.upload(io.BytesIO(data), encrypt=True, filesize=len(data))
    await send({"msgtype": "m.file", "body": "nio.txt", "file": {"url": upload.content_uri, **keys}})

    while True:
        joined = (await client.sync(timeout=30_000)).rooms.join.get(room)
        for event in joined.timeline.events if joined else []:
            if isinstance(event, MegolmEvent):
                sys.exit(f"nio could not decrypt {event.event_id}")
            if isinstance(event, RoomEncryptedFile) and event.sender != user:
                body = (await client.download(event.url)).body
                text = decrypt_attachment(body, event.key["k"], event.hashes["sha256"], event.iv).decode()
                print(json.dumps({"sender": event.sender, "caption": event.body, "text": text}))
                await client.close()
                return


asyncio.run(asyncio.wait_for(main(*sys.argv[1:]), 120))
