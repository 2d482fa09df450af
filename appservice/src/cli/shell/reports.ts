// The commands that ask once and print the answer.
import type { Client, InboxItem, Instance, Pattern } from '../../../client/index.ts';
import { SYSTEM } from '../../domain/ids.ts';
import { describePeer } from '../../features/links/words.ts';
import { describeUsage } from '../../features/usage/words.ts';
import { explainingAccess, isAdmin, ONLY_PUBLIC, type ShellOptions } from './connect.ts';
import { indented, listText, messageText, oneLine, show } from './terminal.ts';

export interface InboxOptions extends ShellOptions {
  limit: number;
  wait?: number;
  take?: true;
  ack?: string[];
  release?: string[];
}

function itemText({
  item_id,
  kind,
  task,
  step,
  approval,
  attempts,
  set_aside,
  lease_expires_at,
  message,
}: InboxItem): string {
  const notes = [
    task && `${task.task_id} ${step === null ? `is ${task.status}` : `step ${step}`}`,
    approval?.status,
    attempts > 0 && `attempts ${attempts}`,
    lease_expires_at !== null && `held until ${lease_expires_at}`,
    set_aside && 'set aside',
  ];
  return `${[`Item ${item_id}: ${kind}`, ...notes].filter(Boolean).join(', ')}\n${indented(messageText(message))}`;
}

export async function inbox(client: Client, options: InboxOptions): Promise<void> {
  const { ack, release, limit, wait, take } = options;
  if (ack) {
    show(options, await client.request('POST /api/inbox/ack', { item_ids: ack }), () => 'Acknowledged.');
  } else if (release) {
    show(options, await client.request('POST /api/inbox/release', { item_ids: release }), () => 'Released.');
  } else {
    const answer = await client.request('GET /api/inbox', { limit, wait, peek: !take });
    show(options, answer, ({ items }) => listText(items, itemText, 'Nothing is waiting.'));
  }
}

/** On standard error, so that a program which reads the results does not get it. */
async function sayWhatIsLeftOut(
  client: Client,
  { json }: ShellOptions,
  notice: string | null | undefined,
  mayMissPrivate: boolean,
): Promise<void> {
  if (json) return;
  if (notice) console.error(oneLine(notice));
  if (mayMissPrivate && (await isAdmin(client))) console.error(ONLY_PUBLIC);
}

export interface SearchOptions extends ShellOptions {
  limit: number;
  channel?: string;
  from?: string;
  tag?: string;
  match: 'words' | 'meaning';
}

export async function search(client: Client, words: string[], options: SearchOptions): Promise<void> {
  const { limit: page_size, channel: channel_id, from, tag, match } = options;
  const request = client.request('GET /api/search/messages', {
    match,
    q: words.length > 0 ? words.join(' ') : undefined,
    page_size,
    channel_id,
    from,
    tag,
  });
  const answer = await explainingAccess(client, request);
  show(options, answer, ({ results }) => listText(results, messageText, 'No message matches.'));
  await sayWhatIsLeftOut(client, options, answer.notice, answer.results.length === 0);
}

export interface PatternsOptions extends ShellOptions {
  limit: number;
  channel?: string;
  status?: Pattern['status'];
  match: SearchOptions['match'];
}

function patternText(pattern: Pattern): string {
  const { name, status, resonance_count, threshold, proposed_by, pattern_id, description } = pattern;
  const { helped_count, misled_count, needs_review } = pattern;
  const facts = [
    status,
    `resonance ${resonance_count} of ${threshold}`,
    ...(helped_count + misled_count > 0 ? [`helped ${helped_count}, misled ${misled_count}`] : []),
    ...(needs_review ? ['up for review'] : []),
  ];
  return `${oneLine(name)}: ${facts.join(', ')}, by ${oneLine(proposed_by)} ${pattern_id}\n${indented(description)}`;
}

export async function patterns(client: Client, words: string[], options: PatternsOptions): Promise<void> {
  const { limit: page_size, channel: channel_id, status, match } = options;
  const request = client.request('GET /api/patterns', {
    match,
    q: words.join(' ') || undefined,
    page_size,
    channel_id,
    status,
  });
  const answer = await explainingAccess(client, request);
  show(options, answer, (found) => listText(found.patterns, patternText, 'No pattern matches.'));
  // A list of the public patterns would pass for the whole library.
  await sayWhatIsLeftOut(client, options, answer.notice, answer.patterns.length === 0 || !channel_id);
}

async function everyone(client: Client): Promise<Instance[]> {
  const all: Instance[] = [];
  for (let page = 1; ; page++) {
    const { instances, pagination } = await client.request('GET /api/instances', { page });
    all.push(...instances.filter(({ instance_id }) => instance_id !== SYSTEM));
    if (!pagination.has_more) return all;
  }
}

export async function who(client: Client, options: ShellOptions): Promise<void> {
  const [all, failing, { usage }] = await Promise.all([
    everyone(client),
    client.request('GET /api/failing-agents'),
    client.request('GET /api/usage/agents'),
  ]);
  const instances = all.map((one) => ({
    ...one,
    failure: failing.agents.find(({ instance_id }) => instance_id === one.instance_id) ?? null,
    usage: usage.find(({ instance_id }) => instance_id === one.instance_id) ?? null,
  }));
  const instanceText = (one: (typeof instances)[number]) => {
    const { instance_name, instance_id, status, current_activity, failure } = one;
    const details = [failure && 'failing', status, current_activity, one.usage && describeUsage(one.usage)];
    const heading = oneLine(`${instance_name} (${instance_id}): ${details.filter(Boolean).join(', ')}`);
    return failure
      ? `${heading}\n${indented(failure.reason ?? '`commons doctor` gives the reason.')}`
      : heading;
  };
  const offlineLast = instances.toSorted(
    (a, b) => Number(a.status === 'offline') - Number(b.status === 'offline'),
  );
  show(options, { instances }, () => listText(offlineLast, instanceText, 'Nobody is here.'));
}

export async function status(client: Client, options: ShellOptions): Promise<void> {
  const [me, relay, { pauses }, { agents: failing }, { peers }, instances] = await Promise.all([
    client.request('GET /api/me'),
    client.request('GET /api/relay'),
    client.request('GET /api/pauses'),
    client.request('GET /api/failing-agents'),
    client.request('GET /api/peers'),
    everyone(client),
  ]);
  const present = instances.filter((one) => one.status !== 'offline');
  const rows: [label: string, text: string][] = [
    ['Commons', client.url],
    ['You', me.instance_id === SYSTEM ? 'the admin token' : `${me.instance_name} (${me.instance_id})`],
    ['Matrix', `${relay.pending} waiting${relay.paused === null ? '' : `, paused: ${relay.paused}`}`],
    ...peers.map((peer): [string, string] => ['Peer', describePeer(peer)]),
    ['Present', `${present.length} of ${instances.length}`],
    ...present.map(({ instance_id, status, current_activity }): [string, string] => [
      '',
      `${instance_id}: ${[status, current_activity].filter(Boolean).join(', ')}`,
    ]),
    ...failing.map(({ instance_id, reason }): [string, string] => [
      'Failing',
      `${instance_id}${reason === null ? '' : `: ${reason}`}`,
    ]),
    ...pauses.map(({ instance_id, channel_id, paused_by, reason }): [string, string] => [
      'Paused',
      `${instance_id ?? 'all agents'} in ${channel_id ?? 'all channels'}, by ${paused_by}${reason === null ? '' : `: ${reason}`}`,
    ]),
  ];
  show(options, { url: client.url, me, relay, instances, pauses, failing, peers }, () =>
    rows.map(([label, text]) => label.padEnd(9) + oneLine(text)).join('\n'),
  );
}
