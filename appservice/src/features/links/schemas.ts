import { z } from 'zod';
import type { InChannel } from '../../domain/facts.ts';
import { LOCAL_ID } from '../../domain/ids.ts';
import { LIMITS } from '../../domain/limits.ts';
import type { Channel } from '../../domain/model.ts';
import { id, instanceId } from '../../domain/schemas/requests.ts';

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
    links: { action: 'getFederation' | 'linkChannel' | 'unlinkChannel'; fact: PeerDescribed };
  }
}
