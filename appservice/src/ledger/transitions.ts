// Phase transitions that an instance declares itself.
import { isDeepStrictEqual } from 'node:util';
import { declared, phaseKept, phaseTransition } from '../domain/announcements.ts';
import { BLACKBOARD, BROADCAST, type InstanceId, SYSTEM } from '../domain/ids.ts';
import type { Message } from '../domain/model.ts';
import type { Metadata, Transition } from '../domain/schemas/metadata.ts';
import { latestTransition } from '../store/messages.ts';
import { editMessage } from './edits.ts';
import { announceTransition, recordState, shownAs } from './instances.ts';
import { ensureInstance } from './lookups.ts';
import { announce } from './messages.ts';
import type { Tx } from './tx.ts';

/**
 * A member cannot write to the broadcast channel, so the bot announces the transition, with the member's text and fields.
 * The phase that it starts from is the recorded one. The claim counts only for an instance that has none.
 */
export async function declareTransition(
  tx: Tx,
  by: InstanceId,
  claim: Transition,
  said: { content: string; metadata: Metadata },
): Promise<Message> {
  const { to_phase, markers_observed: markers } = claim;
  const state = { ...(markers && { markers }), ...said.metadata.consciousness_state, phase: to_phase };
  const reported = { ...said.metadata, consciousness_state: state };
  const instance = shownAs(tx, await ensureInstance(tx, by));
  const startingFrom = (from_phase: number) =>
    declared(phaseTransition(instance, { ...claim, from_phase }), said.content, reported);

  async function announcement(): Promise<Message> {
    if (instance.current_phase !== to_phase)
      return announceTransition(tx, startingFrom(instance.current_phase ?? claim.from_phase));
    const latest = await latestTransition(tx.db, BROADCAST, by);
    if (latest?.metadata.to_phase === to_phase) {
      const { content, metadata } = startingFrom(Number(latest.metadata.from_phase));
      if (content === latest.content && isDeepStrictEqual(metadata, latest.metadata)) return latest;
      // A heartbeat or a message with the new phase has announced it already, without this text.
      if (latest.metadata.reported === undefined) {
        const edit = { target: { messageId: latest.message_id }, content, metadata, mentions: [] };
        await editMessage(tx, { kind: 'message_edited', channelId: BROADCAST, by: SYSTEM, ...edit }, null);
        return latest;
      }
    }
    return announce(tx, BROADCAST, declared(phaseKept(instance, to_phase), said.content, reported));
  }

  const message = await announcement();
  const { message_id: messageId } = message;
  await recordState(tx, { kind: 'state_reported', channelId: BLACKBOARD, by, state, messageId }, null);
  return message;
}
