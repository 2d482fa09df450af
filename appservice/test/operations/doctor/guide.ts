import { symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { findPostgres } from '../../../src/stack/find-postgres.ts';
import { sharedCluster } from '../../support/cluster.ts';
import { Command, launcher } from '../../support/command.ts';
import { committed } from '../../support/committed.ts';
import { scratchFolder } from '../../support/index.ts';

/** A reader of a page, who runs its `sh` blocks in order, with values of their own in place of the first. */
export async function readerOf(page: string, values: Record<string, string>) {
  const [first = '', ...blocks] = [...committed(page).matchAll(/^```sh\n([^]*?)^```/gm)].map(
    ([, block = '']) => block,
  );
  const asked = first.match(/^\w+(?==)/gm) ?? [];
  if (String(asked) !== String(Object.keys(values))) throw new Error(`${page} asks for ${String(asked)}.`);

  const cwd = scratchFolder('reader');
  const bin = scratchFolder('bin');
  symlinkSync(launcher, join(bin, 'commons'));
  const { host, port, password } = sharedCluster().server;
  const env = {
    ...values,
    PATH: [bin, dirname(process.execPath), await findPostgres(undefined), process.env.PATH].join(delimiter),
    ...{ PGHOST: host, PGPORT: String(port), PGUSER: 'commons', PGPASSWORD: password },
  };
  const next = () => {
    const block = blocks.shift();
    if (block === undefined) throw new Error(`${page} has no more steps.`);
    return block;
  };
  return {
    cwd,
    unread: blocks,
    /** Runs the next block, and gives what it printed. */
    async step(): Promise<string> {
      const block = next();
      const { code, stdout, stderr } = await new Command(['sh', '-euc', block], { cwd, env }).ended;
      if (code !== 0) throw new Error(`${block}ended with ${String(code)}:\n${stdout}${stderr}`);
      return stdout;
    },
    /** For a next block that is one command and does not end: a function that starts it. */
    lasting(): () => Command {
      const block = next();
      return () => new Command(['sh', '-euc', `exec ${block}`], { cwd, env });
    },
  };
}
