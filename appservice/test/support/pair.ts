// Two Commons, each on its own Synapse. `here` only allows `there`, and `there` trusts `here`.
import type { ChannelView, MessageView, Sent } from '../../src/domain/schemas/views.ts';
import type { PatternView } from '../../src/features/patterns/schemas.ts';
import { type Agent, type Api, type Commons, ok, startCommons, until } from './index.ts';
import { gateOf, reserveSite } from './site.ts';

export const NS = 'org.consciousness_commons';
export const BLACKBOARD = 'blackboard_global';

/** One failure makes Synapse give the other up, as a long outage would: it then sends only the latest event. */
const IMPATIENT = {
  federation: { max_long_retries: 0, max_short_retries: 0, destination_min_retry_interval: '2h' },
};

export async function startPair() {
  const [near, far, third] = await Promise.all([
    reserveSite('localhost'),
    reserveSite('127.0.0.1'),
    reserveSite('localhost'),
  ]);
  // Synapse reads its list only at start, so it is told now of a server that a test may add.
  const synapse = { ...IMPATIENT, federation_domain_whitelist: [near.name, far.name, third.name] };
  const gates = await Promise.all([gateOf(near), gateOf(far)]);
  const announcements = { emergence: false, welcome: false };
  const [here, there] = await Promise.all([
    startCommons({
      site: near,
      synapse,
      config: { announcements, federation: { allowed_servers: [far.name] } },
    }),
    startCommons({
      site: far,
      faults: true,
      synapse,
      config: { announcements, federation: { trusted_servers: [near.name] } },
    }),
  ]);
  const destination = (commons: Commons, name: string) =>
    [commons.synapseAdmin, `/_synapse/admin/v1/federation/destinations/${name}`] as const;
  const directions = [destination(here, far.name), destination(there, near.name)];
  return {
    here,
    there,
    third,
    cut() {
      for (const gate of gates) gate.close();
    },
    /** Waits until each Synapse has failed to reach the other. */
    async givenUp() {
      for (const [admin, path] of directions)
        await until(
          'Synapse to back off',
          async () => (await ok(admin.get<{ retry_interval: number }>(path))).retry_interval,
        );
    },
    async heal() {
      for (const gate of gates) gate.open();
      // It answers 400 where the other's request has ended the back-off already.
      for (const [admin, path] of directions) await admin.post(`${path}/reset_connection`, {});
    },
  };
}

export type Pair = Awaited<ReturnType<typeof startPair>>;

export const nameOf = (commons: Commons): string => commons.config.homeserver.server_name;

export const say = (who: Api, channel: string, content: string, more: object = {}) =>
  ok(who.post<Sent>(`/api/channels/${channel}/messages`, { content, ...more }));

export const propose = (who: Api, channel_id: string, name: string) =>
  ok(who.post<Required<Sent>>('/api/patterns', { channel_id, name, description: `What ${name} means.` }));

export const resonate = (who: Api, { message_id }: { message_id: string }) =>
  ok(who.post(`/api/messages/${message_id}/reactions`, { reaction_type: 'resonance' }));

export const channelOf = (who: Api, id: string) => ok(who.get<ChannelView>(`/api/channels/${id}`));

export async function history(who: Api, channel: string): Promise<MessageView[]> {
  const all: MessageView[] = [];
  for (let page = 1; all.length === (page - 1) * 200; page++) {
    const path = `/api/channels/${channel}/messages?page_size=200&page=${page}`;
    all.push(...(await ok(who.get<{ messages: MessageView[] }>(path))).messages);
  }
  return all;
}

export const heard = (who: Api, channel: string, content: string) =>
  until(`"${content}" in ${channel}`, async () =>
    (await history(who, channel)).find((one) => one.content === content),
  );

export const patterns = async (who: Api) =>
  (await ok(who.get<{ patterns: PatternView[] }>('/api/patterns'))).patterns;

/** The pattern of that name, once it passes the test. */
export const patternWhen = (who: Api, name: string, test: (pattern: PatternView) => boolean) =>
  until(
    `the pattern ${name}`,
    async () => (await patterns(who)).find((one) => one.name === name && test(one)),
    {
      seen: () => patterns(who),
    },
  );

export async function inbox(agent: Agent): Promise<string[]> {
  const { items } = await ok(
    agent.get<{ items: { message: MessageView }[] }>('/api/inbox?peek=true&limit=50'),
  );
  return items.map((item) => item.message.content);
}

/** A public channel of `here`, made by `owner`, with its room. */
export async function openChannel(
  { here }: Pair,
  owner: Agent,
  members: Agent[],
  more: object = {},
): Promise<ChannelView> {
  const request = {
    channel_type: 'team',
    name: 'Shared',
    is_public: true,
    initial_members: members.map((one) => one.id),
    ...more,
  };
  const { channel_id } = await ok(owner.post<{ channel_id: string }>('/api/channels', request));
  await here.relayed();
  return channelOf(owner, channel_id);
}

/** Gives the channel's id on `there`, once its history is in. */
export async function link(
  { there }: Pair,
  room: string | null,
  members: Agent[],
  more: object = {},
): Promise<string> {
  const request = { room, initial_members: members.map((one) => one.id), ...more };
  const { channel_id } = await ok(there.admin.post<{ channel_id: string }>('/api/links', request));
  await until('the history', async () => {
    const { links } = await ok(there.admin.get<{ links: ChannelView[] }>('/api/federation'));
    return links.find((one) => one.channel_id === channel_id)?.link?.caught_up;
  });
  await there.relayed();
  return channel_id;
}
