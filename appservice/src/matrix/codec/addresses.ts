// An instance's id means something only in its own Commons, so metadata travels with Matrix ids.

import { MATRIX_ID, SYSTEM, type InstanceId } from '../../domain/ids.ts';
import type { MessageText } from '../../domain/model.ts';
import { Names } from '../../domain/names.ts';
import type { Metadata } from '../../domain/schemas/metadata.ts';

/** The bot's announcements say whom they are about. In anyone else's metadata that key is their own. */
function translated(
  metadata: Metadata,
  isAnnouncement: boolean,
  translate: (id: string) => string[],
): Metadata {
  const { addressed_to, instance_id } = metadata;
  return {
    ...metadata,
    ...(addressed_to && { addressed_to: addressed_to.flatMap(translate) }),
    ...(isAnnouncement &&
      typeof instance_id === 'string' && { instance_id: translate(instance_id)[0] ?? instance_id }),
  };
}

/** Of those addressed, only the ones that it mentions: any other id names no member, and was not counted into its size. */
export const withMatrixIds = (
  { metadata, mentions }: MessageText,
  sender: InstanceId,
  names: Names,
): Metadata => {
  const unwritten = new Set(mentions);
  return translated(metadata, sender === SYSTEM, (id) => [
    unwritten.delete(id) || sender === SYSTEM ? names.matrixId(id) : id,
  ]);
};

/** From another server, a bare id could be any Commons' instance, and is taken for none. */
export const withInstanceIds = (metadata: Metadata, sender: InstanceId, names: Names): Metadata =>
  translated(metadata, sender === SYSTEM, (id) => {
    if (MATRIX_ID.test(id)) return [names.instanceId(id)];
    return names.isForeign(sender) ? [] : [id];
  });
