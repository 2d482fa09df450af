// How a pattern's text is stored: with its words for a search, or encrypted if its channel is.
import { nameKey, searchText } from '../../domain/words.ts';
import { getChannel } from '../../store/channels.ts';
import type { Db } from '../../store/database.ts';
import { sealBy, type Sealing } from '../../store/sealing.ts';
import type { Pattern } from './schemas.ts';

type Wording = Pick<Pattern, 'name' | 'description' | 'mathematical_analogy' | 'phenomenology' | 'examples'>;

export const BLANK: Wording = {
  name: '',
  description: '',
  mathematical_analogy: null,
  phenomenology: null,
  examples: [],
};

export const sealing: Sealing = {
  where: 'encrypted',
  identity: ['id'],
  columns: [...Object.keys(BLANK), 'closed_reason', 'name_key'],
  // A digest stands in for the name, which is still given only once in a channel.
  blanks: ({ name_key }, keyring) => ({
    ...BLANK,
    closed_reason: null,
    name_key: name_key && keyring.digest(name_key as string),
  }),
};

export const wordingOf = ({
  name,
  description,
  mathematical_analogy,
  phenomenology,
  examples,
}: Wording): string => [name, description, mathematical_analogy, phenomenology, ...examples].join(' ');

/** The columns that follow from a pattern's text. One that has outlived an encrypted channel stays encrypted. */
export async function textColumns(
  db: Db,
  pattern: Wording & Pick<Pattern, 'channel_id'> & { closed_reason?: string | null; encrypted?: boolean },
): Promise<object> {
  const { name, description, mathematical_analogy, phenomenology, examples, closed_reason = null } = pattern;
  const name_key = nameKey(name);
  if (!pattern.encrypted && !(await getChannel(db, pattern.channel_id))?.encrypted) {
    const words = searchText(wordingOf(pattern));
    return { name_key, search: name === '' ? null : db.raw("to_tsvector('commons', ?)", [words]) };
  }
  const text = { name, name_key, description, mathematical_analogy, phenomenology, examples, closed_reason };
  return { ...sealBy(db, sealing, text), encrypted: true, search: null };
}
