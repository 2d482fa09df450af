// What the operator does without the admin token: add an agent, and change what a hosted one is told and runs on.
import { hash } from 'node:crypto';
import { findInstance } from '../../actions/access.ts';
import { type Call, perform, performed } from '../../actions/call.ts';
import { mintToken, tokenFrom } from '../../actions/tokens.ts';
import { spellingOf } from '../../config/nearest.ts';
import { idFromName } from '../../domain/agent-ids.ts';
import { CommonsError, quoted } from '../../domain/errors.ts';
import { BLACKBOARD, type InstanceId, isVirtual, SYSTEM } from '../../domain/ids.ts';
import { greet, joinDefaultChannels } from '../../ledger/arrival.ts';
import { operatorOf } from '../../ledger/lookups.ts';
import type { Tx } from '../../ledger/tx.ts';
import { everyInstance } from '../../store/commands.ts';
import type { Db } from '../../store/database.ts';
import { getInstance, isRemoved } from '../../store/instances.ts';
import { findToken } from '../../store/tokens.ts';
import {
  type AddedAgent,
  type ChangeSettings,
  NO_INSTRUCTIONS,
  type ReportSettings,
  type Settings,
  type SettingsView,
} from './schemas.ts';
import { findSettings, saveSettings } from './store.ts';

const RESERVED = ['system', 'commons', 'conversations'];

async function assertOperator(call: Call, action: string): Promise<void> {
  if (call.by !== SYSTEM && call.by !== (await operatorOf(call)))
    throw new CommonsError('forbidden', `Only the operator can ${action}.`);
}

/** Two agents with one name could not be told apart in a mention. A removed agent's id still owns its direct messages. */
async function assertNameIsFree(tx: Tx, id: InstanceId, name: string): Promise<void> {
  const refusal = (why: string) => new CommonsError('conflict', `name: ${why}. Choose another name.`);
  const spellings = [id, name].map(spellingOf);
  if (RESERVED.some((word) => spellings.includes(word)))
    throw refusal('the Commons keeps that name for itself');
  if (await isRemoved(tx.db, id)) throw refusal('an agent of that name was removed');
  const namesake = (await everyInstance(tx.db)).find(
    ({ instance_id, instance_name }) =>
      isVirtual(instance_id) &&
      [instance_id, instance_name].some((one) => spellings.includes(spellingOf(one))),
  );
  if (namesake) throw refusal(`there is an agent called ${quoted(namesake.instance_name)} already`);
}

/** Only a new agent's token is given out, since that of an existing one would open its direct messages. */
export async function addAgent(call: Call, given: string): Promise<AddedAgent> {
  await assertOperator(call, 'add an agent');
  const name = given.trim();
  const instance_id = idFromName(name);
  const { salt } = await perform(call, async (tx) => {
    await assertNameIsFree(tx, instance_id, name);
    const profile = {
      channelId: BLACKBOARD,
      by: instance_id,
      name,
      instanceType: 'agent',
      metadata: {},
    } as const;
    await greet(tx, await joinDefaultChannels(tx, { kind: 'profile_changed', ...profile }, 'member'));
    return { instance_id, salt: await mintToken(call, tx, instance_id) };
  });
  const token = tokenFrom(call, salt);
  // A token is derived from the caller's own, so a repeat from a later session cannot give it again.
  if (await findToken(call.db, hash('sha256', token))) return { instance_id, token };
  throw new CommonsError(
    'conflict',
    `${quoted(name)} was added earlier. \`commons agent add ${instance_id}\` gives it a token.`,
  );
}

const present = (row: Settings): SettingsView => ({
  instructions: row.instructions ?? row.configured_instructions,
  model: row.model ?? row.configured_model,
  models: row.models,
  configured: { instructions: row.configured_instructions, model: row.configured_model },
});

/** The row stays when an agent leaves the config, so that it has its settings again if it comes back. */
async function settingsOf(db: Db, id: InstanceId): Promise<Settings> {
  const isHosted = (await getInstance(db, id))?.metadata.hosted === true;
  const row = isHosted ? await findSettings(db, id) : null;
  if (row) return row;
  throw new CommonsError('not_found', 'No runner hosts that agent, so it has no settings here.');
}

export async function getSettings(call: Call, given: string): Promise<SettingsView> {
  const id = call.names.canonical(given);
  const own = id === call.by ? await findSettings(call.db, id) : null;
  if (own) return present(own);
  if (id !== call.by) await assertOperator(call, "see another agent's settings");
  return present(await settingsOf(call.db, id));
}

export async function changeSettings(call: Call, given: string, { instructions, model }: ChangeSettings) {
  await assertOperator(call, "change an agent's settings");
  const { instance_id } = await findInstance(call, given);
  await performed(call, async (tx) => {
    const row = { ...(await settingsOf(tx.db, instance_id)) };
    if (model && !row.models.includes(model))
      throw new CommonsError('invalid_request', `model: its runner offers no model called ${quoted(model)}.`);
    if (model !== undefined) row.model = model === row.configured_model ? null : model;
    if (instructions === null || instructions === row.configured_instructions)
      Object.assign(row, NO_INSTRUCTIONS);
    else if (instructions !== undefined && instructions !== row.instructions)
      Object.assign(row, { instructions, written_by: call.by, written_at: tx.now });
    await saveSettings(tx.db, row);
  });
  return present(await settingsOf(call.db, instance_id));
}

/**
 * The later change wins, so a setting that has changed in the config ends the operator's choice for it. A runner
 * reports at every start, which is why this stays out of the audit log.
 */
export const reportSettings = (call: Call, { instructions, model, models }: ReportSettings) =>
  performed({ ...call, audited: false }, async (tx) => {
    const before = await findSettings(tx.db, call.by);
    const keepsModel = before?.configured_model === model && models.includes(before.model ?? '');
    await saveSettings(tx.db, {
      ...(before?.configured_instructions === instructions ? before : NO_INSTRUCTIONS),
      instance_id: call.by,
      configured_instructions: instructions,
      configured_model: model,
      models,
      model: keepsModel ? before.model : null,
    });
  });
