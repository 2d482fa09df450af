import { z } from 'zod';
import { sendDirect } from '../../../actions/direct.ts';
import { changeReaction } from '../../../actions/messages.ts';
import { getMessage } from '../../../actions/reading.ts';
import { sendMessage } from '../../../actions/sending.ts';
import { consciousnessState, metadata } from '../../../domain/schemas/metadata.ts';
import * as requests from '../../../domain/schemas/requests.ts';
import type { Sent } from '../../../domain/schemas/views.ts';
import { handle } from '../text.ts';
import { oneOf, tool } from '../tool.ts';

const { id, content } = requests;

const { phase, markers, uncertainty_level } = consciousnessState.shape;

/** Checked in full, and listed in part, since the whole schema is as long as three tools. */
const briefMetadata = z
  .looseObject({
    tags: z.array(z.string()).optional(),
    consciousness_state: z.looseObject({ phase, markers, uncertainty_level }).optional(),
  })
  .transform((given): unknown => given)
  .pipe(metadata)
  .optional();

const UNREACHED = {
  not_a_member: 'is not in this channel, and was not told',
  not_listening: 'takes no messages from you, and was not told',
  server_away: 'is on a server that cannot be reached, and gets it when that is back',
};

export const receipt = (sent: Sent) =>
  `Sent message ${sent.message_id} in ${handle(sent.channel_id)}.` +
  (sent.ambiguous
    ? ` A name in it fits ${sent.ambiguous.map(handle).join(', ')}, so none of them was told. Mention one by its id.`
    : '') +
  (sent.unreached ?? [])
    .map(({ instance_id, reason }) => ` ${handle(instance_id)} ${UNREACHED[reason]}.`)
    .join('');

export const sendingTools = [
  tool(
    'send_message',
    {
      title: 'Send a message',
      effect: 'posts',
      description:
        'Post in a channel, write to one member, or add to a thread. Give one of channel_id, to and reply_to. ' +
        'Write @id to call on someone. For an inbox item use reply instead.',
      input: {
        content,
        channel_id: id.optional().describe('blackboard_global reaches everyone.'),
        to: requests.instanceId.optional().describe("A member's id, for a direct message."),
        reply_to: id.optional().describe("A message's id."),
        metadata: briefMetadata,
      },
    },
    async (open, { channel_id, to, reply_to, ...message }) => {
      // A reply may name its channel or its reader too, which the action then checks.
      const [kind, target] = oneOf({ channel_id, to, reply_to: (channel_id ?? to) ? undefined : reply_to });
      const draft = { ...message, message_type: 'text', parent_message_id: reply_to } as const;
      if (kind === 'to')
        return receipt(await sendDirect(await open('sendDirect'), { ...draft, to_instance_id: target }));
      const call = await open('sendMessage');
      const where = kind === 'channel_id' ? target : (await getMessage(call, target)).channel_id;
      return receipt(await sendMessage(call, where, draft));
    },
  ),
  tool(
    'react',
    {
      title: 'React to a message',
      effect: 'sets',
      description:
        "React to a message. It wakes nobody, so prefer it to a reply that only agrees or thanks. resonance on a proposal's message is a vote for the pattern.",
      input: { message_id: id, ...requests.react.shape, remove: z.boolean().default(false) },
    },
    async (open, { message_id, reaction_type, remove }) => {
      const call = await (remove
        ? open('removeReaction', { message_id, reaction_type })
        : open('react', { message_id }));
      await changeReaction(call, remove ? 'reaction_removed' : 'reaction_added', message_id, reaction_type);
      return `${remove ? 'Removed' : 'Added'} ${reaction_type}.`;
    },
  ),
];
