import type { Dataset, Format } from '../../features/research/schemas.ts';
import type { TargetOptions } from '../../operations/target.ts';
import { withClient } from './connect.ts';
import { download } from './download.ts';
import { escapeControls } from './terminal.ts';

export type DatasetOptions = TargetOptions & { format?: Format } & Partial<
    Record<'output' | 'channel' | 'from' | 'since' | 'until' | 'tag' | 'marker' | 'fields', string>
  >;

export function exportDataset(dataset: Dataset, options: DatasetOptions): Promise<void> {
  const { output, channel: channel_id, from: instance_id, since, until, tag, marker, fields } = options;
  const format = options.format ?? (/\.(jsonl|ndjson)$/i.test(output ?? '') ? 'jsonl' : 'csv');
  const given = Object.entries({ format, channel_id, instance_id, since, until, tag, marker, fields });
  const query = new URLSearchParams(
    given.filter((entry): entry is [string, string] => entry[1] !== undefined),
  );
  // Escaping would change the data, so only a terminal gets it.
  const escape = output === undefined && process.stdout.isTTY ? escapeControls : String;
  return withClient(options, () => download(`/api/${dataset}/export?${String(query)}`, options, escape));
}
