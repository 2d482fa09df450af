// Tells a channel's moderators, once, that it keeps falling behind in Matrix.
import { fallingBehind } from '../domain/digests.ts';
import { type ChannelId, SYSTEM } from '../domain/ids.ts';
import { LIMITS } from '../domain/limits.ts';
import { isJoined, LEVEL } from '../domain/permissions.ts';
import type { Job } from '../feature.ts';
import { getChannel, updateChannel } from '../store/channels.ts';
import { type LongLane, longLanes } from '../store/digests.ts';
import { currentMembers } from '../store/members.ts';
import { writeEach } from './batches.ts';
import { whyNoDigests } from './digests.ts';
import { fillInboxes } from './inbox.ts';
import { newMessage, postMessage } from './messages.ts';
import { hasBot } from './operator.ts';
import type { Tx } from './tx.ts';

/** A channel with so many messages waiting is behind. */
const BEHIND = 100;
/** It must stay behind for so many looks. Only those count at which its lane has moved, so an outage does not. */
const LOOKS = 3;

async function tellModerators(tx: Tx, { channel_id: channelId, waiting }: LongLane): Promise<void> {
  const channel = await getChannel(tx.db, channelId);
  if (channel?.matrix_mode !== 'full' || channel.lag_notice_at || channel.archived_at) return;
  if ((await whyNoDigests(tx, channel)) !== null) return;
  await updateChannel(tx.db, channelId, { lag_notice_at: tx.now });
  const moderators = (await currentMembers(tx.db, channelId))
    .filter((one) => isJoined(one) && LEVEL[one.role] >= LEVEL.moderator)
    .map((one) => one.instance_id)
    .slice(0, LIMITS.mentions);
  const by = (await hasBot(tx, channelId)) ? SYSTEM : channel.steward_id;
  if (by === null) return;
  const notice = { ...newMessage({ channelId, by, ...fallingBehind(waiting, moderators) }), scanned: true };
  const message = await postMessage(tx, { ...notice, goesAhead: true }, null);
  await fillInboxes(tx, message, new Map(message.mentions.map((id) => [id, 'mention'])));
}

export function watchForLag(): Job {
  let seen = new Map<ChannelId, LongLane & { looks: number }>();
  return {
    name: 'look for channels that fall behind',
    seconds: ({ relay }) => relay.behind_seconds / LOOKS,
    async run({ ledger }) {
      const lanes = (await longLanes(ledger.db, BEHIND)).map((lane) => {
        const before = seen.get(lane.channel_id);
        return { ...lane, looks: before ? before.looks + Number(before.head !== lane.head) : 0 };
      });
      seen = new Map(lanes.map((lane) => [lane.channel_id, lane]));
      await writeEach(
        ledger,
        lanes.filter(({ looks }) => looks >= LOOKS),
        tellModerators,
      );
    },
  };
}
