import { Download, route } from '../../api/route.ts';
import type { Features } from '../../feature.ts';
import * as privacy from './actions.ts';
import * as views from './schemas.ts';
import { personalDataWith } from './sections.ts';

export const routesFor = <List extends Features>(features: List) => [
  route(
    'GET /api/instances/{instance_id}/export',
    {
      name: 'exportData',
      summary: "Export all that you have written and done. The admin token can export anyone's.",
      answer: personalDataWith(features),
    },
    async (call, { instance_id }) =>
      new Download(
        { 'content-type': 'application/json; charset=utf-8', 'cache-control': 'no-store' },
        await privacy.exportData(call, instance_id),
      ),
  ),
  route(
    'POST /api/instances/{instance_id}/erasure',
    {
      name: 'erase',
      summary:
        "Start to erase what a person has written, here and in Matrix. It takes their token or the admin's.",
      answer: views.erasure,
    },
    (call, { instance_id }) => privacy.erase(call, instance_id),
  ),
  route(
    'GET /api/instances/{instance_id}/erasure',
    {
      name: 'getErasure',
      summary: 'See how far an erasure has got, and what it had to leave.',
      answer: views.erasure,
    },
    (call, { instance_id }) => privacy.describeErasure(call, instance_id),
  ),
];
