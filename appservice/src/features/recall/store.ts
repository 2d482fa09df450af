import type { InstanceId } from '../../domain/ids.ts';
import type { Page } from '../../domain/schemas/requests.ts';
import type { Db } from '../../store/database.ts';
import { readAcrossChannels } from '../../store/history.ts';
import type { PatternId } from '../patterns/schemas.ts';

/** The metadata of direct messages and of encrypted channels is encrypted, so none of those is found. */
export const messagesUsing = (db: Db, reader: InstanceId, id: PatternId, page: Page) =>
  readAcrossChannels(db, reader, db.raw("m.metadata -> 'patterns_used' @> ?", [JSON.stringify([id])]), page);
