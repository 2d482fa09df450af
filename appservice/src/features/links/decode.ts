import { z } from 'zod';
import type { InChannel } from '../../domain/facts.ts';
import { channelSettings, votes } from '../../matrix/codec/decode-state.ts';
import { orNull, type RoomEvent, TYPE } from '../../matrix/codec/wire.ts';
import type { PeerDescribed } from './schemas.ts';

const defaults = orNull(z.object({ threshold: votes.min(1), human_votes: votes }));

export function decodeChannel({ type, content, state_key }: RoomEvent, who: InChannel): PeerDescribed | null {
  const described = type === TYPE.channel && state_key === '' && channelSettings.safeParse(content).data;
  if (!described) return null;
  const { channel_id: peerChannelId, archived_at, ...settings } = described;
  return {
    kind: 'peer_described',
    stateKey: 'peer_described',
    ...who,
    settings,
    defaults: defaults.parse(content.pattern_defaults),
    peerChannelId,
    archived: archived_at !== null,
  };
}
