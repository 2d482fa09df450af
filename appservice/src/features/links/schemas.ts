import { z } from 'zod';
import type { InChannel } from '../../domain/facts.ts';
import { LOCAL_ID } from '../../domain/ids.ts';
import { LIMITS } from '../../domain/limits.ts';
import type { Channel } from '../../domain/model.ts';
import { id, instanceId } from '../../domain/schemas/requests.ts';
import { time } from '../../domain/schemas/views.ts';

export const linkChannel = z.object({
  room: id
    .regex(
      /^(#[^:\s]+:\S+|!\S+)$/,
      'must be an alias such as #commons_blackboard_global:example.org, or a room id',
    )
    .describe("The room's alias or id."),
  via: id.nullish().describe('A server that is in the room. By default, the one that `room` names.'),
  channel_id: z
    .string()
    .regex(LOCAL_ID, 'must be up to 64 lower-case letters, digits, _ . or -, starting with a letter or digit')
    .refine((value) => !value.startsWith('world_'), 'must not start with world_, which is kept for worlds')
    .nullish()
    .describe('A new id, or that of a channel with no messages yet.'),
  initial_members: z.array(instanceId).max(LIMITS.pageSize).nullish().describe('Instances of this Commons.'),
});

export type LinkChannel = z.output<typeof linkChannel>;

export const peer = z
  .object({
    server: z.string(),
    status: z
      .enum(['reachable', 'unreachable', 'refused'])
      .describe('Whether its homeserver answers ours. `refused` means that one does not allow the other.'),
    since: time.describe('When it was first found so.'),
    checked_at: time,
    abilities: z
      .array(z.string())
      .describe('What its Commons can do with this one. Empty if it runs release 0.1.0, or no Commons.'),
    channels: z
      .array(z.object({ channel_id: z.string(), name: z.string() }))
      .describe('The shared channels that you can read.'),
  })
  .meta({ id: 'Peer' });

export type PeerView = z.infer<typeof peer>;

/** A room's channel, as the Commons that wrote the event has it. */
export interface PeerDescribed extends InChannel {
  kind: 'peer_described';
  stateKey: 'peer_described';
  settings: Pick<
    Channel,
    'channel_type' | 'is_persistent' | 'metadata' | 'pattern_threshold' | 'pattern_human_votes'
  >;
  /** That Commons' terms for a channel that sets none. An earlier release does not give them. */
  defaults: { threshold: number; human_votes: number } | null;
  /** The channel's id in that Commons. */
  peerChannelId: string;
  archived: boolean;
}

declare module '../../domain/feature-types.ts' {
  interface FeatureTypes {
    links: { action: 'getFederation' | 'listPeers' | 'linkChannel' | 'unlinkChannel'; fact: PeerDescribed };
  }
}
