// A room of another server as a channel here. Which servers take part at all is the chat core's business.
import { updateChannel } from '../../store/channels.ts';
import { SYSTEM } from '../../domain/ids.ts';
import type { Feature } from '../../feature.ts';
import { decodeChannel } from './decode.ts';
import { hooks } from './hooks.ts';
import { followPeer } from './ledger.ts';
import { gauges } from './peers.ts';
import { probePeers } from './probe.ts';
import { routes } from './routes.ts';

export const links = {
  routes: { Federation: routes },
  hooks,
  jobs: [probePeers],
  gauges,
  decode: decodeChannel,
  facts: { peer_described: { apply: followPeer } },
  replay: () => ({
    facts: {
      // Our own description of a channel gives the terms that held for the proposals which follow it.
      async peer_described({ tx }, { channelId, by, settings: { pattern_threshold, pattern_human_votes } }) {
        if (by === SYSTEM) await updateChannel(tx.db, channelId, { pattern_threshold, pattern_human_votes });
      },
    },
  }),
} satisfies Feature<'links'>;
