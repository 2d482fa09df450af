import { beforeAll } from '@jest/globals';
import { Client, type Message, type Sent } from '../../client/index.ts';
import { ASIDE, BOARD, enter } from '../support/agent-steps.ts';
import { type Commons, type Person, startCommons, until } from '../support/index.ts';
import { type RunnerProcess, startRunner } from '../support/runner.ts';
import { type Script, type ScriptedModel, startScriptedModel } from '../support/scripted-model.ts';
import { signIn } from '../support/sign-in.ts';

/** The runner's variables. The key is short and plain, so that only the runner can know to hide it. */
export const ENV = { SCRIPTED_KEY: 'opensesame', PASSED_ON: 'wanted', KEPT_BACK: 'unwanted' };

export let commons: Commons;
export let runner: RunnerProcess;
export let endpoint: ScriptedModel;
export let ada: Person;
export let asAda: Client;
export let admin: Client;
export let boardRoom: string;
/** An agent that is not hosted. */
export let friend: Client;

const scripts = new Map<string, Script>();

export const clientOf = ({ token }: { token?: string }) => new Client({ url: commons.url, token });

beforeAll(async () => {
  const config = { announcements: { emergence: false, welcome: false }, agents: { loop_limit: 0 } };
  [commons, endpoint] = await Promise.all([
    startCommons({ config }),
    startScriptedModel((request) => scripts.get(request.model)?.(request) ?? { status: 404 }),
  ]);
  [runner, ada] = await Promise.all([startRunner(commons, {}, ENV), commons.person('ada')]);
  boardRoom = await enter(commons, ada, BOARD);
  asAda = clientOf(await signIn(commons, ada));
  friend = clientOf(await commons.agent('friend'));
  admin = clientOf(commons.admin);
});

/** An entry for `models` that answers by this script. */
export function scripted(name: string, script: Script, more: object = {}) {
  scripts.set(name, script);
  return endpoint.settings({ name, ...more });
}

/** Hosts an agent with a model of the same name. */
export const host = (id: string, script: Script, agent: object = {}, model: object = {}) =>
  runner.configure({
    models: { [id]: scripted(id, script, model) },
    hosted_agents: { [id]: { model: id, ...agent } },
  });

export const requestsTo = (name: string) => endpoint.requests.filter(({ model }) => model === name);

/** The message to answer is a prompt's last quoted line. */
export const questionIn = (prompt: string) => prompt.match(/^> .*/gm)?.at(-1)?.slice(2) ?? '';

export const messagesIn = async (
  channel_id: string,
  query: { from?: string; after?: string } = {},
  reader = friend,
) => (await reader.request('GET /api/channels/{channel_id}/messages', { channel_id, ...query })).messages;

type Question = Pick<Sent, 'channel_id' | 'message_id' | 'created_at'>;

/** What an agent has posted as its answer since a question, whole or not. */
export const answersTo = async ({ channel_id, created_at }: Question, from: string, reader = friend) =>
  (await messagesIn(channel_id, { from, after: created_at }, reader)).filter(
    ({ metadata }) => metadata.inbox_item_id,
  );

export const answerTo = (question: Question, from: string, reader = friend): Promise<Message> =>
  until(
    `the answer of ${from}`,
    async () =>
      (await answersTo(question, from, reader)).find(({ stream }) => (stream ?? 'complete') === 'complete'),
    { seen: () => runner.log.split('\n').slice(-8) },
  );

/** Ada writes on the blackboard, in her Matrix client. */
export async function adaSays(body: string, more = {}): Promise<Message> {
  const eventId = await ada.say(boardRoom, body, more);
  return until('the message', async () =>
    (await messagesIn(BOARD, { from: ada.id })).find((one) => one.event_id === eventId),
  );
}

export const adaAsks = async (id: string, text: string) => answerTo(await adaSays(`@${id} ${text}`), id);

export const tell = async (id: string, text: string) => answerTo(await friend.sendDirect(id, text), id);

/** The notice that Ada sees when an agent fails. */
export async function noticeOf(id: string, words = ''): Promise<string> {
  const body = new RegExp(`\\b${id}\\b.*could not answer.*${words}`);
  return String(
    (await ada.waitFor(({ content }) => ASIDE in content && body.test(String(content.body)))).content.body,
  );
}

export const pendingApproval = (id: string) =>
  until(`${id} to ask`, async () =>
    (await asAda.request('GET /api/approvals', { status: 'pending' })).approvals.find(
      (one) => one.requested_by === id,
    ),
  );

export async function adaDecides(id: string, approve: boolean) {
  const approval = await pendingApproval(id);
  await asAda.request('POST /api/approvals/{approval_id}/decision', {
    approval_id: approval.approval_id,
    approve,
  });
  return approval;
}

/** A script's answer that stays open after its first piece. */
export async function* firstThen(first: string, rest: Promise<string>): AsyncGenerator<string> {
  yield first;
  yield await rest;
}

export const never = () => new Promise<never>(() => undefined);
