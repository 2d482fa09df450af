import { CommonsError } from '../domain/errors.ts';
import type { FeedHead } from '../domain/feed.ts';

export const cursorAt = (epoch: string, seq: number): string => `${epoch}-${seq}`;

const expired = (): CommonsError =>
  new CommonsError(
    'cursor_expired',
    'since: the feed no longer holds everything after that cursor. Connect without it, and read the history.',
  );

export function assertStillHeld(seq: number, head: FeedHead): void {
  if (seq < head.pruned_through || seq > head.seq) throw expired();
}

/** A bare `seq` is taken too, though it cannot tell that the feed has started over. */
export function seqOfCursor(cursor: string, head: FeedHead): number {
  const [, epoch = head.epoch, digits] = /^(?:(\w+)-)?(\d{1,15})$/.exec(cursor) ?? [];
  if (digits === undefined) {
    throw new CommonsError('invalid_request', "since: not a cursor. Pass a frame's `cursor` as you got it.");
  }
  if (epoch !== head.epoch) throw expired();
  assertStillHeld(Number(digits), head);
  return Number(digits);
}
