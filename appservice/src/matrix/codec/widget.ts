import { SYSTEM } from '../../domain/ids.ts';
import type { Names } from '../../domain/names.ts';

export const WIDGET = { type: 'im.vector.modular.widgets', state_key: 'commons_dashboard' } as const;

/** The client fills these in. */
const TEMPLATE = 'widgetId=$matrix_widget_id&roomId=$matrix_room_id&theme=$org.matrix.msc2873.client_theme';

/** The dashboard as a room's widget. It is not pinned, since that would take half of the timeline's height. */
export const encodeWidget = (commonsUrl: string, names: Names) => ({
  ...WIDGET,
  content: {
    id: WIDGET.state_key,
    type: 'm.custom',
    name: 'Commons dashboard',
    url: `${commonsUrl}/dashboard/widget?${TEMPLATE}`,
    creatorUserId: names.matrixId(SYSTEM),
    data: {},
  },
});
