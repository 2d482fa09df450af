import { type InstanceId, SYSTEM } from '../../domain/ids.ts';
import type { Instance } from '../../domain/model.ts';
import { startsAt, stemsOf, wordsOf } from '../../domain/words.ts';

export interface Authors {
  ids: InstanceId[];
  stems: string[];
  /** The query without their names. A name would draw it toward greetings and thanks, and away from its subject. */
  subject: string;
}

/** The instances whom a query names, by id, by their whole name or by the first word of a person's. */
export function authorsNamed(
  q: string,
  instances: Pick<Instance, 'instance_id' | 'instance_name' | 'instance_type'>[],
): Authors {
  const words = wordsOf(q);
  const folded = words.map((word) => word.folded);
  const ids = new Set<InstanceId>();
  const named = new Set<number>();
  for (const { instance_id, instance_name, instance_type } of instances) {
    const [id = [], name = []] = [instance_id, instance_name].map((text) =>
      wordsOf(text).map((word) => word.folded),
    );
    const forms = [id, name, instance_type === 'human' ? name.slice(0, 1) : []];
    for (const form of instance_id === SYSTEM ? [] : forms.filter(({ length }) => length > 0)) {
      for (const at of folded.keys().filter((start) => startsAt(folded, start, form))) {
        ids.add(instance_id);
        for (const offset of form.keys()) named.add(at + offset);
      }
    }
  }
  const names = words.filter((_, at) => named.has(at));
  const subject = names.reduceRight(
    (text, { start, end }) =>
      text.slice(0, start).replace(/@$/, '') + text.slice(end).replace(/^['’]s\b/, ''),
    q,
  );
  return {
    ids: [...ids],
    stems: names.flatMap(({ start, end }) => stemsOf(q.slice(start, end))),
    subject: names.length < words.length ? subject : q,
  };
}
