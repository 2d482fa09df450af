// What end-to-end encryption costs: in time beside a plain channel, in memory, and while nothing is said.
import '../test/support/quiet-sdk.ts';
import { setTimeout as sleep } from 'node:timers/promises';
import { MatrixEventEvent, RoomEvent } from 'matrix-js-sdk';
import { openChannel } from '../test/support/channel-steps.ts';
import { type Agent, type Commons, ok, until } from '../test/support/index.ts';
import { processOf } from '../test/support/replica.ts';
import { Flights, hearAll, listen, sendToChannel, socketUrl } from './load.ts';
import {
  drain,
  type Figure,
  PATIENCE,
  percentiles,
  ratio,
  registerAgents,
  type Scenario,
  UNANNOUNCED,
} from './scenario.ts';
import { residentMegabytes } from './usage.ts';

const AGENTS = 50;
const ROUND = { count: 25, perSecond: 5 };
/** The two channels take turns, so that a drift in the machine's speed hits both. */
const ROUNDS = 4;
const IDLE_SECONDS = 60;
/** Requests that only encryption makes. A sync without a device looks for invitations. */
const FOR_KEYS = /\/(?:keys\/|sendToDevice\/|sync\?.*device_id=|account_data\/\S*\.(?:device|room_key))/;

const megabytesOf = (commons: Commons): number => residentMegabytes(processOf(commons, 'service'));

async function countDevices(commons: Commons, agents: Agent[]): Promise<number> {
  const device_keys = Object.fromEntries(agents.map(({ matrixId }) => [matrixId, []]));
  const found = await ok(
    commons.bot.post<{ device_keys: Record<string, object> }>('/_matrix/client/v3/keys/query', {
      device_keys,
    }),
  );
  return Object.values(found.device_keys).filter((devices) => Object.keys(devices).length > 0).length;
}

export const encryption: Scenario = async ({ start }) => {
  const commons = await start({ ...UNANNOUNCED, faults: true });
  const [speaker, ada] = [
    await commons.agent('speaker'),
    await commons.person('ada', undefined, { encrypts: true }),
  ];
  const listeners = await registerAgents(commons, 'listener', AGENTS - 1);
  const flights = () => ({ toAgents: new Flights(), toPerson: new Flights() });
  const [plain, encrypted] = [flights(), flights()];
  for (const agent of listeners) await listen(socketUrl(agent), hearAll(plain.toAgents, encrypted.toAgents));
  const hear = hearAll(plain.toPerson, encrypted.toPerson);
  ada.client.on(RoomEvent.Timeline, (event) => {
    if (event.getType() !== 'm.room.encrypted') hear(event.getContent().body);
    else
      event.once(MatrixEventEvent.Decrypted, () => {
        hear(event.getContent().body);
      });
  });

  async function open(isEncrypted: boolean, { toAgents, toPerson }: typeof plain) {
    const { id } = await openChannel(speaker, [...listeners, ada], { encrypted: isEncrypted, loop_limit: 0 });
    const send = sendToChannel(speaker, id);
    const round = async (warmUp: boolean) => {
      await toAgents.fly(send, { ...ROUND, listeners: listeners.length, warmUp });
      await drain(commons);
      await toPerson.fly(send, { ...ROUND, listeners: 1, warmUp });
    };
    await drain(commons);
    await round(true);
    return () => round(false);
  }

  const plainRound = await open(false, plain);
  const before = megabytesOf(commons);
  const encryptedRound = await open(true, encrypted);
  await until(
    'every device',
    async () => (await countDevices(commons, [speaker, ...listeners])) === AGENTS,
    PATIENCE,
  );
  const more = megabytesOf(commons) - before;
  for (let round = 0; round < ROUNDS; round++) {
    await plainRound();
    await encryptedRound();
  }

  await drain(commons);
  const idleFrom = performance.now();
  await sleep(IDLE_SECONDS * 1000);
  const idle = commons.toSynapse.requests.filter(({ at, path }) => at > idleFrom && FOR_KEYS.test(path));

  const compared = (what: string, which: keyof typeof plain): Figure[] => [
    [`${what}, encrypted`, percentiles(encrypted[which].times)],
    ['The same, plain', percentiles(plain[which].times)],
    ['Median over that of plain', ratio(encrypted[which].times, plain[which].times)],
  ];
  return [
    ...compared(`Agent to agent, ${listeners.length} listening`, 'toAgents'),
    ...compared("Agent to a person's client", 'toPerson'),
    [`The service's memory for ${AGENTS} devices`, `${more.toFixed(0)} MB more`],
    [`Requests for keys in ${IDLE_SECONDS} idle seconds`, String(idle.length)],
  ];
};
