import { Readable } from 'node:stream';
import { findInstance, readerOf } from '../../actions/access.ts';
import type { Call } from '../../actions/call.ts';
import { CommonsError, quoted } from '../../domain/errors.ts';
import type { ChannelId } from '../../domain/ids.ts';
import { COLUMNS, type Field } from './columns.ts';
import { type Row, written } from './formats.ts';
import { periodOf } from './period.ts';
import type { Dataset, ExportRequest } from './schemas.ts';
import {
  hasLostAny,
  readDataset,
  readStatesWithoutMessage,
  type Selection,
  type StoredRow,
} from './store.ts';

type Batches = AsyncGenerator<StoredRow[]>;

/** Interleaves two streams by time, and keeps the order of each. */
async function* byTime(one: Batches, other: Batches): Batches {
  const next = async (batches: Batches): Promise<StoredRow[]> => {
    const read = await batches.next();
    return read.done ? [] : read.value;
  };
  let [these, those] = [await next(one), await next(other)];
  while (these.length > 0 && those.length > 0) {
    const merged: StoredRow[] = [];
    while (these[0] && those[0])
      merged.push(...(these[0].time <= those[0].time ? these : those).splice(0, 1));
    yield merged;
    if (these.length === 0) these = await next(one);
    else those = await next(other);
  }
  yield [...these, ...those];
  yield* these.length > 0 ? one : other;
}

const valueAt = (root: unknown, path: string[]): unknown =>
  path.reduce<unknown>(
    (value, key) =>
      typeof value === 'object' && value && Object.hasOwn(value, key) ? (value as Row)[key] : null,
    root,
  );

/** The columns that come from the metadata, with those that the reader has asked for last. */
function fieldsOf(dataset: Dataset, asked: string | undefined): [name: string, Pick<Field, 'path'>][] {
  const names = [...new Set(asked?.split(','))];
  const taken = names.find((name) => Object.hasOwn(COLUMNS[dataset], name));
  if (taken !== undefined)
    throw new CommonsError('invalid_request', `fields: the export has a column ${quoted(taken)} already.`);
  return [
    ...Object.entries(COLUMNS[dataset]).filter(
      (entry): entry is [string, Field] => typeof entry[1] !== 'string',
    ),
    ...names.map((name): [string, Pick<Field, 'path'>] => [name, { path: name.split('.') }]),
  ];
}

async function selectionOf(call: Call, request: ExportRequest): Promise<Selection> {
  const { channel_id: channelId, instance_id } = request;
  const period = periodOf(request);
  if (channelId !== undefined) await readerOf(call, channelId);
  const instance = instance_id === undefined ? undefined : await findInstance(call, instance_id);
  return { ...period, channelId, instanceId: instance?.instance_id };
}

/** Refuses a request before the first byte. After that, the stream reads no further than its reader has got. */
export async function exportDataset(call: Call, dataset: Dataset, request: ExportRequest): Promise<Readable> {
  const { db, by } = call;
  const { tag, marker } = request;
  const fields = fieldsOf(dataset, request.fields);
  const selection = await selectionOf(call, request);
  const isWanted = ({ metadata = {} }: StoredRow) =>
    (dataset !== 'states' || Boolean(metadata.consciousness_state ?? metadata.emotional_resonance)) &&
    (tag === undefined || metadata.tags?.includes(tag)) &&
    (marker === undefined || metadata.consciousness_state?.markers?.includes(marker));

  async function* flatRows(): AsyncGenerator<Row[]> {
    const stored = readDataset(db, by, dataset, selection);
    const channels = new Set<ChannelId>();
    for await (const batch of dataset === 'states'
      ? byTime(stored, readStatesWithoutMessage(db, selection))
      : stored) {
      const rows = batch.filter(isWanted);
      for (const { channel_id } of rows) if (channel_id !== null) channels.add(channel_id);
      if (rows.length === 0) continue;
      yield rows.map((row) => ({
        ...row,
        ...Object.fromEntries(fields.map(([name, { path }]) => [name, valueAt(row.metadata, path)])),
      }));
    }
    // Each batch is read under the access of its moment, so that channel's rows would stop short without a sign.
    if (await hasLostAny(db, by, [...channels]))
      throw new Error('The reader lost a channel during its export.');
  }

  const columns = [...new Set([...Object.keys(COLUMNS[dataset]), ...fields.map(([name]) => name)])];
  return Readable.from(written(request.format, columns, flatRows()), { objectMode: false });
}
