// Which agents can be called over A2A, and the card that each of them shows.
import { findInstance } from '../../actions/access.ts';
import { type Call, type Context, performed } from '../../actions/call.ts';
import { type Config, publicUrlOf } from '../../config/schema.ts';
import { CommonsError, quoted, removed } from '../../domain/errors.ts';
import { type InstanceId, isVirtual, LOCAL_ID, SYSTEM } from '../../domain/ids.ts';
import type { Instance } from '../../domain/model.ts';
import { operatorOf } from '../../ledger/lookups.ts';
import { getInstance, isRemoved } from '../../store/instances.ts';
import type { Exposure, ExposureView, SetExposure } from './schemas.ts';
import * as store from './store.ts';

export const CARD_PATH = '.well-known/agent-card.json';

const addressOf = (config: Config, id: InstanceId): string => `${publicUrlOf(config)}/a2a/${id}`;

const present = (config: Config, instance_id: InstanceId, row: Exposure | null): ExposureView => ({
  instance_id,
  exposed: row?.exposed ?? false,
  description: row?.description ?? null,
  card_url: row?.exposed ? `${addressOf(config, instance_id)}/${CARD_PATH}` : null,
});

export const listExposed = async ({ db, config }: Call) => ({
  agents: (await store.allExposed(db)).map((row) => present(config, row.instance_id, row)),
});

async function managedAgent(call: Call, given: string): Promise<InstanceId> {
  if (![SYSTEM, call.names.canonical(given), await operatorOf(call)].includes(call.by))
    throw new CommonsError('forbidden', 'Only the operator, or the agent itself, can manage its A2A card.');
  const { instance_id: id } = await findInstance(call, given);
  if (!isVirtual(id) || id === SYSTEM)
    throw new CommonsError('invalid_request', 'Only an agent of this Commons can have an A2A card.');
  return id;
}

export async function getExposure(call: Call, given: string): Promise<ExposureView> {
  const id = await managedAgent(call, given);
  return present(call.config, id, await store.findExposure(call.db, id));
}

export async function setExposure(call: Call, given: string, { exposed, description }: SetExposure) {
  const instance_id = await managedAgent(call, given);
  await performed(call, async (tx) => {
    if (await isRemoved(tx.db, instance_id)) throw removed(instance_id);
    const written = description !== undefined && {
      description,
      written_by: description === null ? null : call.by,
      written_at: description === null ? null : tx.now,
    };
    await store.saveExposure(tx.db, { instance_id, exposed, ...written });
  });
  return present(call.config, instance_id, await store.findExposure(call.db, instance_id));
}

export type ExposedAgent = Instance & Pick<Exposure, 'description'>;

/** A stranger may ask, so the answer is the same whether or not there is such an agent. */
export async function exposedAgent({ db }: Pick<Context, 'db'>, id: string): Promise<ExposedAgent> {
  const row = LOCAL_ID.test(id) ? await store.findExposure(db, id) : null;
  const agent = row?.exposed && (await getInstance(db, id));
  if (agent) return { ...agent, description: row.description };
  throw new CommonsError(
    'not_found',
    `No agent ${quoted(id)} takes A2A calls here. \`commons a2a expose\` gives an agent its card.`,
  );
}

export const VERSIONS = ['1.0', '0.3'];

/** The card in the JSON form of A2A 1.0. */
export function cardOf(config: Config, agent: ExposedAgent) {
  const { instance_id: id, instance_name: name, metadata } = agent;
  const description = agent.description ?? `${name}, an agent on ${config.homeserver.server_name}.`;
  const skills = [metadata.capabilities]
    .flat()
    .filter((one) => typeof one === 'string')
    .map((one) => ({ id: one, name: one.replaceAll('_', ' '), description, tags: [one] }));
  return {
    name,
    description,
    version: typeof metadata.version === 'string' ? metadata.version : '1',
    supportedInterfaces: VERSIONS.map((protocolVersion) => ({
      url: addressOf(config, id),
      protocolBinding: 'JSONRPC',
      protocolVersion,
    })),
    capabilities: { streaming: true, pushNotifications: false },
    securitySchemes: { token: { httpAuthSecurityScheme: { scheme: 'Bearer' } } },
    securityRequirements: [{ schemes: { token: { list: [] } } }],
    defaultInputModes: ['text/plain', 'text/markdown', 'application/json', '*/*'],
    defaultOutputModes: ['text/plain', 'text/markdown', '*/*'],
    skills: skills.length > 0 ? skills : [{ id: 'answer', name: 'Answer', description, tags: ['chat'] }],
  };
}

/** A client that names no version may be of either, so its card also has the fields of A2A 0.3. */
export const withLegacyFields = (card: ReturnType<typeof cardOf>) => ({
  ...card,
  protocolVersion: '0.3',
  url: card.supportedInterfaces[0]?.url,
  preferredTransport: 'JSONRPC',
  securitySchemes: { token: { ...card.securitySchemes.token, type: 'http', scheme: 'bearer' } },
  security: [{ token: [] }],
});
