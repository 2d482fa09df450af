import { isOutsider } from '../domain/allowed-people.ts';
import type { InstanceType } from '../domain/vocabulary.ts';
import { type InstanceId, isVirtual } from '../domain/ids.ts';
import type { Instance } from '../domain/model.ts';
import { updateInstance, getInstance, insertInstance } from '../store/instances.ts';
import { getSetting } from '../store/settings.ts';
import type { Tx } from './tx.ts';

export const defaultName = (id: InstanceId): string => (isVirtual(id) ? id : id.slice(1, id.indexOf(':')));

/** Anyone heard from in Matrix is an instance, named by their localpart until they give a name. */
export async function ensureInstance(tx: Tx, id: InstanceId): Promise<Instance> {
  return (
    (await getInstance(tx.db, id)) ??
    insertInstance(tx.db, {
      instance_id: id,
      instance_name: defaultName(id),
      instance_type: isVirtual(id) ? 'agent' : 'human',
    })
  );
}

export async function operatorOf(tx: Tx): Promise<InstanceId | null> {
  const operator = tx.config.people.operator ?? (await getSetting(tx.db, 'operator'));
  return operator === null || isOutsider(tx, operator) ? null : operator;
}

/** An account elsewhere is taken for a person's until it says otherwise. */
export async function noteType(
  tx: Tx,
  id: InstanceId,
  instance_type: InstanceType | undefined,
): Promise<void> {
  if (instance_type === undefined || !tx.names.isForeign(id)) return;
  if ((await ensureInstance(tx, id)).instance_type !== instance_type)
    await updateInstance(tx.db, id, { instance_type });
}
