// A person turns a message into a proposal, which quotes it and stays in its channel.
import { isCommand } from '../../domain/commands.ts';
import { CommonsError, quoted } from '../../domain/errors.ts';
import { type InstanceId, isVirtual, type MessageId, SYSTEM } from '../../domain/ids.ts';
import { jsonBytes, LIMITS } from '../../domain/limits.ts';
import { literal, plainText, withoutReasoning } from '../../domain/markdown.ts';
import type { Message } from '../../domain/model.ts';
import { mayPost } from '../../domain/permissions.ts';
import { proposal, proposalFields } from '../../domain/schemas/metadata.ts';
import { parse } from '../../domain/schemas/parse.ts';
import { clip } from '../../domain/storable.ts';
import { sayAside } from '../../ledger/inbox.ts';
import { channelOf } from '../../ledger/lookups.ts';
import { deleteMessage } from '../../ledger/removals.ts';
import type { Tx } from '../../ledger/tx.ts';
import { getInstance } from '../../store/instances.ts';
import { getMember } from '../../store/members.ts';
import { getMessage } from '../../store/messages.ts';
import { barToPatterns, proposePattern, withdraw } from './proposals.ts';
import type { Pattern } from './schemas.ts';
import { findPattern, namesakes, patternsCiting, wasSentDirectly } from './store.ts';

export const PROPOSING_REACTION = 'pattern';

const NAME_LENGTH = 70;
/** What a proposal needs besides its description. */
const OTHER_BYTES = 2_000;

/** The start of the first sentence, cut between words. It has nothing that would end a name in a command. */
function nameFor(text: string): string {
  // What the author quotes is seldom their point.
  const [firstLine = ''] = withoutReasoning(text)
    .slice(0, 2_000)
    .split(/[\r\n]+/)
    .sort((one, other) => Number(one.startsWith('>')) - Number(other.startsWith('>')))
    .map((line) => plainText(line.replace(/^\s*(?:```.*|[#>*+-]+\s|(?:@\S+\s+)+)/, '')))
    .map((line) => line.replace(/[\s\p{Cc}]+/gu, ' ').trim())
    .filter(Boolean);
  const [sentence = ''] = firstLine.split(/(?<=\p{L}{3})[.!?]+(?: |$)|[。！？]/u);
  const name = sentence.replace(/ ?(?:: |\| ?)/g, ', ').replace(/^, |[,:]\s*$/g, '');
  return clip(name, NAME_LENGTH).replace(/ \S*…$/, '…') || 'A lesson';
}

async function freeName(tx: Tx, { channel_id, content }: Message): Promise<string> {
  const first = nameFor(content);
  let name = first;
  for (let count = 2; (await namesakes(tx.db, channel_id, name)).length > 0; count++)
    name = `${first} (${count})`;
  return name;
}

/** The proposals that were made of a message, as opposed to those that only cite it. */
async function proposalsQuoting(tx: Tx, id: MessageId): Promise<Pattern[]> {
  const quoting = [];
  for (const pattern of await patternsCiting(tx.db, id)) {
    const card = await getMessage(tx.db, pattern.message_id);
    if (card?.metadata.pattern_proposal?.quotes_evidence === true) quoting.push(pattern);
  }
  return quoting;
}

async function whyNot(tx: Tx, message: Message, by: InstanceId): Promise<string | null> {
  const { channel_id: channelId, message_id, content, stream, attachment } = message;
  const channel = await channelOf(tx, { channelId });
  if (await wasSentDirectly(tx.db, message_id))
    return 'A direct message stays private, so it cannot become a proposal. Write the lesson in a channel instead.';
  const bar = await barToPatterns(tx, channel);
  if (bar !== null) return `This channel has no patterns, because ${bar}.`;
  if (!mayPost({ instanceId: by, channel, member: await getMember(tx.db, channelId, by) }))
    return 'Only those who may post here can propose a pattern.';
  if (await findPattern(tx.db, { message_id })) return 'That message is a proposal already.';
  if (isCommand(content)) return 'That message is a command, so it cannot become a proposal.';
  if (stream === 'open') return 'That message is still being written. Propose it once it is whole.';
  if (content.trim() === '' || content === attachment?.name) return 'That message has no text to propose.';
  if (
    !proposalFields.description.safeParse(content).success ||
    jsonBytes(content) > LIMITS.proposalBytes - OTHER_BYTES
  )
    return 'That message is too long for a pattern. Reply to it with "!commons propose NAME: DESCRIPTION".';
  const made = (await proposalsQuoting(tx, message_id)).find(
    ({ status }) => status === 'proposed' || status === 'promoted',
  );
  if (!made) return null;
  return `That message is ${made.status === 'promoted' ? 'in the library' : 'proposed'} already, as ${quoted(made.name)}.`;
}

/** With no `name`, the message's first words are used. A refusal is thrown before anything is written. */
export async function proposeFromMessage(
  tx: Tx,
  message: Message,
  by: InstanceId,
  name: string | null,
): Promise<void> {
  const why = await whyNot(tx, message, by);
  if (why !== null) throw new CommonsError('conflict', why);
  const { channel_id: channelId, message_id, content } = message;
  if (name !== null && (await namesakes(tx.db, channelId, name)).length > 0)
    throw new CommonsError('conflict', `This channel already has a pattern called ${quoted(name)}.`);
  const stated = parse(proposal, {
    name: name ?? (await freeName(tx, message)),
    description: content.trim(),
    evidence_ids: [message_id],
    quotes_evidence: true,
  });
  await proposePattern(
    tx,
    { kind: 'pattern_proposed', channelId, by, nonce: null, proposal: stated, card: null },
    null,
  );
}

/** Agents use the same reaction to say that they see a pattern, so only a person's proposes one. */
export async function proposeOnReaction(tx: Tx, id: MessageId, by: InstanceId): Promise<void> {
  const message = isVirtual(by) ? null : await getMessage(tx.db, id);
  if (!message || (await getInstance(tx.db, by))?.instance_type !== 'human') return;
  // The Commons that owns a room answers there.
  if ((await channelOf(tx, { channelId: message.channel_id })).peer_owned) return;
  try {
    await proposeFromMessage(tx, message, by, null);
  } catch (error) {
    if (!(error instanceof CommonsError)) throw error;
    await sayAside(tx, message, literal(error.forPeople));
  }
}

/** Nobody should go on voting for words that their author has corrected. */
export async function withdrawQuotations(tx: Tx, { message_id }: Message): Promise<void> {
  for (const pattern of await proposalsQuoting(tx, message_id))
    await withdraw(tx, pattern, SYSTEM, 'Its message was edited. The new text can be proposed.');
}

/** A message that is deleted, erased or expired must not live on in a proposal. Only the library keeps its text. */
export async function deleteQuotations(tx: Tx, id: MessageId): Promise<void> {
  for (const { channel_id: channelId, message_id: messageId, promoted_at } of await proposalsQuoting(tx, id))
    if (!promoted_at) await deleteMessage(tx, { kind: 'message_deleted', channelId, by: SYSTEM, messageId });
}
