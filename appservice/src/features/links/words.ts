import type { PeerView } from './schemas.ts';

const STATUS: Record<PeerView['status'], string> = {
  reachable: 'answers',
  unreachable: 'has not answered',
  refused: 'and this server have not allowed each other',
};

/** One sentence without its full stop, for `commons status`, `federation list` and `doctor`. */
export const describePeer = ({ server, status, since }: PeerView): string =>
  `${server} ${STATUS[status]}${status === 'reachable' ? '' : ` since ${since.slice(0, 16).replace('T', ' ')} UTC`}`;
