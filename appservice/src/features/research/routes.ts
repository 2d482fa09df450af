import { addAbortSignal } from 'node:stream';
import type { ApiCall } from '../../api/calls.ts';
import { Download, route } from '../../api/route.ts';
import { exportDataset } from './actions.ts';
import {
  type Dataset,
  exportOfMessages,
  exportOfReactions,
  type ExportRequest,
  MEDIA_TYPES,
} from './schemas.ts';

const gives = Object.values(MEDIA_TYPES);

const download =
  (dataset: Dataset) =>
  async (call: ApiCall, { query }: { query: ExportRequest }) => {
    const rows = await exportDataset(call, dataset, query);
    return new Download(
      {
        'content-type': `${MEDIA_TYPES[query.format]}; charset=utf-8`,
        'content-disposition': `attachment; filename="${dataset}.${query.format}"`,
        'cache-control': 'no-store',
      },
      addAbortSignal(call.whileWanted(), rows),
    );
  };

export const routes = [
  route(
    'GET /api/states/export',
    {
      name: 'exportStates',
      summary: 'Export a flat row for each reported state that you can read, as CSV or JSON Lines.',
      query: exportOfMessages,
      gives,
    },
    download('states'),
  ),
  route(
    'GET /api/messages/export',
    { name: 'exportMessages', summary: 'Export messages in the same way.', query: exportOfMessages, gives },
    download('messages'),
  ),
  route(
    'GET /api/reactions/export',
    {
      name: 'exportReactions',
      summary: 'Export reactions in the same way.',
      query: exportOfReactions,
      gives,
    },
    download('reactions'),
  ),
  route(
    'GET /api/votes/export',
    {
      name: 'exportVotes',
      summary: 'Export the votes on patterns in the same way.',
      query: exportOfReactions,
      gives,
    },
    download('votes'),
  ),
];
