// How much of a question's evidence a search puts in its top ten, on conversations from LoCoMo.
import { readFileSync } from 'node:fs';
import { z } from 'zod';
import { stemsOf } from '../src/domain/words.ts';
import type { Commons } from '../test/support/index.ts';
import type { Figure } from './scenario.ts';
import { indexed, insertTexts, newTeam, searchByMeaning } from './searching.ts';

const TOP = 10;

const fileSchema = z.object({
  conversations: z.array(
    z.object({
      turns: z.array(z.object({ id: z.string(), speaker: z.string(), text: z.string() })),
      questions: z.array(z.object({ question: z.string(), evidence: z.array(z.string()).min(1) })),
    }),
  ),
});
export type Conversations = z.infer<typeof fileSchema>['conversations'];

export const readConversations = (file: string): Conversations =>
  fileSchema.parse(JSON.parse(readFileSync(file, 'utf8'))).conversations;

/** The textbook formula, with k1 = 1.2 and b = 0.75. It gives the numbers of the best texts. */
export function bm25(texts: string[]): (query: string) => number[] {
  const all = texts.map(stemsOf);
  const average = all.flat().length / all.length;
  return (query) => {
    const weighted = [...new Set(stemsOf(query))].map((stem) => {
      const having = all.filter((stems) => stems.includes(stem)).length;
      return { stem, rarity: Math.log(1 + (all.length - having + 0.5) / (having + 0.5)) };
    });
    const scores = all.map((stems) =>
      weighted.reduce((sum, { stem, rarity }) => {
        const times = stems.filter((one) => one === stem).length;
        return sum + (rarity * times * 2.2) / (times + 1.2 * (0.25 + (0.75 * stems.length) / average));
      }, 0),
    );
    return [...scores.keys()]
      .filter((at) => scores[at] !== 0)
      .sort((a, b) => (scores[b] ?? 0) - (scores[a] ?? 0))
      .slice(0, TOP);
  };
}

export async function evidenceFound(commons: Commons, conversations: Conversations): Promise<Figure[]> {
  const shares = { ours: 0, bm25: 0, questions: 0 };
  for (const [number, { turns, questions }] of conversations.entries()) {
    const reader = await commons.agent(`asker_${number}`);
    const speakers = [...new Set(turns.map((turn) => turn.speaker))];
    const idOf = (speaker: string) => `speaker_${number}_${speakers.indexOf(speaker)}`;
    for (const speaker of speakers) await commons.agent(idOf(speaker), { instance_name: speaker });
    const channel_id = await newTeam(commons, reader);
    const [senders, texts] = [turns.map(({ speaker }) => idOf(speaker)), turns.map(({ text }) => text)];
    await insertTexts(commons, channel_id, senders, texts);
    await indexed(reader);
    const stored = await commons.sql<{ message_id: string; nonce: string }>(
      'SELECT message_id, nonce FROM channel_messages WHERE channel_id = $1',
      [channel_id],
    );
    const places = new Map(stored.map(({ message_id, nonce }) => [message_id, Number(nonce) - 1]));

    const baseline = bm25(turns.map(({ speaker, text }) => `${speaker}: ${text}`));
    for (const { question, evidence } of questions) {
      const share = (found: number[]) =>
        evidence.filter((id) => found.some((place) => turns[place]?.id === id)).length / evidence.length;
      const { results } = await searchByMeaning(reader, { q: question, channel_id, page_size: String(TOP) });
      shares.ours += share(results.map(({ message_id }) => places.get(message_id) ?? -1));
      shares.bm25 += share(baseline(question));
      shares.questions++;
    }
  }
  const mean = (sum: number) => (sum / shares.questions).toFixed(3);
  return [
    [`LoCoMo: evidence in the top ten, of ${shares.questions} questions`, mean(shares.ours)],
    ['The same, by BM25', mean(shares.bm25)],
  ];
}
