import type { ChannelView } from '../../../src/domain/schemas/views.ts';
import { type Agent, type Commons, type Fields, ok, type Person } from '../../support/index.ts';

export const mediaStatus = async (commons: Commons, mxc: string) =>
  (await commons.bot.get(`/_matrix/client/v1/media/download/${mxc.slice('mxc://'.length)}`)).status;

/** A room of the person's, in which the agent has no power. */
export async function bringInto(
  person: Person,
  agent: Agent,
  request: Fields = {},
): Promise<{ room: string; channel: string }> {
  const made = { invite: [agent.matrixId], preset: 'private_chat', ...request };
  const { room_id: room } = await ok(
    person.http.post<{ room_id: string }>('/_matrix/client/v3/createRoom', made),
  );
  await person.waitFor({ room_id: room, state_key: agent.matrixId, content: { membership: 'join' } });
  const { channels } = await ok(agent.get<{ channels: ChannelView[] }>('/api/channels'));
  return { room, channel: String(channels.find((one) => one.room_id === room)?.channel_id) };
}
