import { Readable } from 'node:stream';
import { findInstance } from '../../actions/access.ts';
import { type Call, performed } from '../../actions/call.ts';
import { CommonsError, notFound } from '../../domain/errors.ts';
import { isVirtual, SYSTEM } from '../../domain/ids.ts';
import type { Instance } from '../../domain/model.ts';
import { iso, presentInstance } from '../../domain/present.ts';
import { requestErasure } from './erase-mirror.ts';
import type { ErasureView } from './schemas.ts';
import { sectionsOf } from './sections.ts';
import { getErasure, readSection } from './store.ts';

/** The caller, or for the admin token anyone, removed or not. */
async function subjectOf(call: Call, id: string): Promise<Instance> {
  if (call.by !== SYSTEM && call.by !== call.names.canonical(id))
    throw new CommonsError('forbidden', "Only the admin token can ask that about someone else's data.");
  const instance = await findInstance(call, id);
  if (instance.instance_id === SYSTEM) throw notFound('instance', id);
  return instance;
}

async function* asJson({ db, names, ledger }: Call, instance: Instance): AsyncGenerator<string> {
  const head = { exported_at: new Date(), instance: presentInstance(instance, names) };
  yield JSON.stringify(head).slice(0, -1);
  for (const section of sectionsOf(ledger.features)) {
    yield `,\n"${section.name}":[`;
    let separator = '\n';
    for await (const records of readSection(db, instance.instance_id, section)) {
      yield separator + records.map((record) => JSON.stringify(record)).join(',\n');
      separator = ',\n';
    }
    yield ']';
  }
  yield '}\n';
}

/** One JSON document, written as it is read, so that a long history costs no memory. */
export const exportData = async (call: Call, id: string): Promise<Readable> =>
  Readable.from(asJson(call, await subjectOf(call, id)), { objectMode: false });

export async function describeErasure(call: Call, id: string): Promise<ErasureView> {
  const erasure = await getErasure(call.db, (await subjectOf(call, id)).instance_id);
  if (!erasure) throw notFound('erasure of', id);
  const { instance_id, requested_at, finished_at, progress } = erasure;
  const underWay = progress.rooms === null ? 'mirror' : 'matrix';
  return {
    instance_id,
    stage: finished_at ? 'done' : underWay,
    requested_at: requested_at.toISOString(),
    finished_at: iso(finished_at),
    redacted: progress.redacted,
    kept: progress.kept,
    files_kept: progress.files_kept ?? null,
  };
}

export async function erase(call: Call, id: string): Promise<ErasureView> {
  const instance = await subjectOf(call, id);
  if (call.by !== SYSTEM && isVirtual(call.by))
    throw new CommonsError('forbidden', 'An agent cannot erase its own record. That takes the admin token.');
  await performed(call, (tx) => requestErasure(tx, instance));
  return describeErasure(call, id);
}
