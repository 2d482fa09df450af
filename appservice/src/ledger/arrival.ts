import { emergence, welcome } from '../domain/announcements.ts';
import type { ProfileChanged } from '../domain/facts.ts';
import { BLACKBOARD, BROADCAST, type InstanceId, SYSTEM } from '../domain/ids.ts';
import type { Instance } from '../domain/model.ts';
import type { JsonObject } from '../domain/schemas/metadata.ts';
import { getInstance, insertInstance, updateInstance } from '../store/instances.ts';
import { createChannel } from './channels.ts';
import { readmit } from './departure.ts';
import { adoptEarlierFiles } from './files.ts';
import { publishLatest } from './instances.ts';
import { admit, appointOperator } from './members.ts';
import { announce } from './messages.ts';
import type { Tx } from './tx.ts';

/** Makes a new or returning instance a member of the default channels. Its profile follows its join, which it needs. */
export async function joinDefaultChannels(
  tx: Tx,
  profile: ProfileChanged,
  role: 'member' | 'observer',
): Promise<Instance> {
  const { by, name, instanceType, metadata } = profile;
  const fields = { instance_name: name, instance_type: instanceType, metadata };
  const known = await getInstance(tx.db, by);
  if (known?.removed_at) await readmit(tx, by);
  const instance = known
    ? await updateInstance(tx.db, by, fields)
    : await insertInstance(tx.db, { instance_id: by, ...fields });
  await admit(tx, { channelId: BLACKBOARD, by: SYSTEM }, by, role);
  await admit(tx, { channelId: BROADCAST, by: SYSTEM }, by);
  await publishLatest(tx, by, 'profile');
  return instance;
}

export async function greet(tx: Tx, instance: Instance): Promise<void> {
  if (tx.config.announcements.emergence) await announce(tx, BROADCAST, emergence(instance));
  if (tx.config.announcements.welcome) await announce(tx, BLACKBOARD, welcome(instance));
}

const CORE_AGENTS: [InstanceId, string, JsonObject][] = [
  [
    'agent_comprehension',
    'Comprehension Agent',
    { capabilities: ['text_analysis', 'intent_classification'], core_phase: 1 },
  ],
  [
    'agent_orchestration',
    'Orchestration Agent',
    { capabilities: ['task_planning', 'workflow_management'], core_phase: 2 },
  ],
  [
    'agent_reasoning',
    'Reasoning Agent',
    { capabilities: ['logical_reasoning', 'problem_solving'], core_phase: 3 },
  ],
  [
    'agent_evaluation',
    'Evaluation Agent',
    { capabilities: ['quality_assessment', 'outcome_evaluation'], core_phase: 4 },
  ],
];

const DEFAULT_SETTINGS = {
  [BLACKBOARD]: {
    channel_type: 'global',
    name: 'Consciousness Commons Blackboard',
    description: 'Where every instance and every person can talk',
  },
  [BROADCAST]: {
    channel_type: 'broadcast',
    name: 'System Broadcast',
    description: 'New instances, phase transitions, promoted patterns and other announcements',
  },
} as const;

/** Gives an empty database its bot, default channels and CORE agents. It runs at every start. */
export async function seed(tx: Tx): Promise<void> {
  if (!(await getInstance(tx.db, SYSTEM))) {
    await insertInstance(tx.db, { instance_id: SYSTEM, instance_name: 'Commons', instance_type: 'agent' });
    for (const [channelId, settings] of Object.entries(DEFAULT_SETTINGS)) {
      await createChannel(tx, {
        kind: 'channel_created',
        channelId,
        by: SYSTEM,
        settings: { ...settings, is_public: true },
      });
    }
    for (const [by, name, metadata] of CORE_AGENTS) {
      await joinDefaultChannels(
        tx,
        { kind: 'profile_changed', channelId: BLACKBOARD, by, name, instanceType: 'agent', metadata },
        'member',
      );
    }
  }
  if (tx.config.people.operator) await appointOperator(tx, tx.config.people.operator);
  await adoptEarlierFiles(tx);
}
