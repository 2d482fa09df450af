import { z } from 'zod';
import { publicUrlOf } from '../../config/schema.ts';
import { SYSTEM } from '../../domain/ids.ts';
import { encodeWidget } from '../codec/widget.ts';
import type { RoomJob } from './job.ts';

const widgetEvent = z.object({ content: z.object({ url: z.unknown().optional() }) });

/** Points a room's widget at our address. One that a moderator removed stays removed. */
export async function pointWidget({ homeserver, ledger, room }: RoomJob): Promise<void> {
  const { type, state_key, content } = encodeWidget(publicUrlOf(ledger.config), ledger.names);
  const present = widgetEvent.safeParse(await homeserver.getState(SYSTEM, room, type, state_key)).data
    ?.content;
  if (present && (present.url === undefined || present.url === content.url)) return;
  await homeserver.setState(SYSTEM, room, type, state_key, content);
}
