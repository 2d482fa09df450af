// What stops an agent's request: a pause, or a hold of the loop guard.
import { CommonsError } from '../domain/errors.ts';
import type { ActionName } from '../domain/feature-types.ts';
import type { ChannelId } from '../domain/ids.ts';
import type { Pause } from '../domain/model.ts';
import type { Features } from '../feature.ts';

const PAUSE_RETRY_SECONDS = 30;

/** What a paused agent can still do: say how it is, go away, and end a pause that it may end. */
const NEVER_PAUSED: ActionName[] = [
  'heartbeat',
  'registerInstance',
  'leaveChannel',
  'leaveWorld',

  'setPreference',
  'setSenders',
  'resume',
];

export const isNeverPaused = (features: Features, action: ActionName): boolean =>
  NEVER_PAUSED.includes(action) || features.some((feature) => feature.neverPaused?.includes(action));

export const pauseIn = (pauses: readonly Pause[], channelId: ChannelId | null): Pause | undefined =>
  pauses.find(({ channel_id }) => channel_id === null || channel_id === channelId);

export function assertNotPaused(pauses: readonly Pause[], channelId: ChannelId | null): void {
  const pause = pauseIn(pauses, channelId);
  if (!pause) return;
  const { ends_at, reason, paused_by } = pause;
  if (ends_at) {
    throw new CommonsError(
      'loop_guard',
      `The loop guard holds you in this channel: ${reason ?? ''}. Wait until a person speaks or resumes you.`,
      Math.max(1, Math.ceil((ends_at.getTime() - Date.now()) / 1000)),
    );
  }
  const where = pause.channel_id === null ? '' : ' in this channel';
  throw new CommonsError(
    'paused',
    `You are paused${where} by ${paused_by}${reason ? ` (${reason})` : ''}. Wait until you are resumed.`,
    PAUSE_RETRY_SECONDS,
  );
}
