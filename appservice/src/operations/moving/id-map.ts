// What an export's ids become in the new Commons.
import { hash } from 'node:crypto';
import { type InstanceId, isVirtual, type MessageId, messageIdOf, serverOf } from '../../domain/ids.ts';
import type { Names } from '../../domain/names.ts';
import type { Metadata } from '../../domain/schemas/metadata.ts';
import { clip } from '../../domain/storable.ts';
import { type PatternId, patternIdOf } from '../../features/patterns/schemas.ts';
import type { Tx } from '../../ledger/tx.ts';
import { getInstance, insertInstance } from '../../store/instances.ts';
import type { RecordOf } from './records.ts';
import type { MessageRef } from './store.ts';

export class IdMap {
  /** The people of the export. */
  readonly people = new Map<InstanceId, RecordOf<'instance'>>();
  readonly #names: Names;
  readonly #accounts: ReadonlyMap<InstanceId, InstanceId>;
  readonly #patterns = new Map<PatternId, PatternId>();

  /** `accounts` gives people's new Matrix ids by their old ones. */
  constructor(names: Names, accounts: ReadonlyMap<InstanceId, InstanceId>) {
    this.#names = names;
    this.#accounts = accounts;
  }

  /** Who someone is from now on, or null for a person with no account here. */
  successor(id: InstanceId): InstanceId | null {
    return isVirtual(id) ? id : (this.#accounts.get(id) ?? null);
  }

  successors(ids: InstanceId[]): InstanceId[] {
    return ids.flatMap((id) => this.successor(id) ?? []);
  }

  /** The instance that posts someone's messages again. The Commons cannot speak as a person, so each gets a placeholder. */
  authorFor(id: InstanceId): InstanceId {
    if (isVirtual(id)) return id;
    const name = id
      .slice(1, id.indexOf(':'))
      .toLowerCase()
      .replaceAll(/[^a-z0-9_.-]/g, '');
    return `former.${name.slice(0, 40)}.${hash('sha256', id).slice(0, 12)}`;
  }

  /** As `authorFor`, and makes sure that the placeholder exists. */
  async ensureAuthor(tx: Tx, id: InstanceId): Promise<InstanceId> {
    const instance_id = this.authorFor(id);
    if (isVirtual(id) || (await getInstance(tx.db, instance_id))) return instance_id;
    const person = this.people.get(id);
    await insertInstance(tx.db, {
      instance_id,
      instance_name: clip(person ? `${person.instance_name} (${serverOf(String(id))})` : id, 255),
      instance_type: person?.instance_type ?? 'human',
    });
    return instance_id;
  }

  /** The old id is the new nonce, so every server still computes the same id from the event. */
  message({ message_id, sender_id }: MessageRef): MessageId {
    return messageIdOf(this.#names.matrixId(this.authorFor(sender_id)), message_id);
  }

  addPattern({ pattern_id, proposed_by }: RecordOf<'pattern'>): void {
    this.#patterns.set(
      pattern_id,
      patternIdOf(this.#names.matrixId(this.authorFor(proposed_by)), pattern_id),
    );
  }

  pattern(id: PatternId): PatternId {
    return this.#patterns.get(id) ?? id;
  }

  metadata(old: Metadata): Metadata {
    const { addressed_to, pattern_id, patterns_used: used, pattern_proposal: proposal } = old;
    return {
      ...old,
      ...(addressed_to && { addressed_to: addressed_to.map((id) => this.successor(id) ?? id) }),
      ...(typeof pattern_id === 'string' && { pattern_id: this.pattern(pattern_id) }),
      ...(Array.isArray(used) && { patterns_used: used.map((id) => this.pattern(String(id))) }),
      ...(proposal?.supersedes && {
        pattern_proposal: { ...proposal, supersedes: this.pattern(proposal.supersedes) },
      }),
    };
  }
}
