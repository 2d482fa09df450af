import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { type Document, parseDocument } from 'yaml';
import { HomeserverClient } from '../../../src/stack/accounts.ts';
import { httpUrl, LOOPBACK } from '../../../src/stack/addresses.ts';
import { answersOk, Child } from '../../../src/stack/child.ts';
import { makeHome } from '../../../src/stack/home.ts';
import { sharedCluster } from '../../support/cluster.ts';
import { onCleanup, scratchFolder } from '../../support/index.ts';
import { Server } from '../../support/server.ts';

export function editYaml(file: string, edit: (document: Document) => void): void {
  const document = parseDocument(readFileSync(file, 'utf8'));
  edit(document);
  writeFileSync(file, document.toString());
}

/** Synapse as `--generate-config` leaves it, on SQLite, but for its port and its one outside host. */
export async function stockSynapse(serverName: string, port: number) {
  const { python } = sharedCluster();
  const home = makeHome(scratchFolder('stock'));
  const args = ['-I', '-m', 'synapse.app.homeserver', '--config-path', home.synapseConfig];
  const generate = ['--generate-config', '--server-name', serverName, '--report-stats=no'];
  await promisify(execFile)(python, [...args, ...generate], { cwd: home.synapse });
  let secret = '';
  editYaml(home.synapseConfig, (config) => {
    config.set('trusted_key_servers', []);
    config.setIn(['listeners', 0, 'port'], port);
    config.setIn(['listeners', 0, 'bind_addresses'], [LOOPBACK]);
    secret = String(config.get('registration_shared_secret'));
  });

  const url = httpUrl({ host: LOOPBACK, port });
  const program = { part: 'synapse', title: 'Synapse', command: python, args, env: process.env } as const;
  const server = new Server(() =>
    new Child(home, { ...program, stopSignal: 'SIGTERM' }).ready(answersOk(`${url}/health`)),
  );
  onCleanup(() => server.kill());
  return {
    url,
    server,
    folder: home.synapse,
    config: home.synapseConfig,
    registration: join(home.synapse, 'commons-registration.yaml'),
    /** As Synapse's own `register_new_matrix_user` does it. */
    register: (name: string) => new HomeserverClient(url, secret).register({ name, password: name }),
  };
}
