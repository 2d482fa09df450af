import { writeFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { localAddresses } from '../../src/stack/addresses.ts';
import { loadHomeConfig } from '../../src/stack/home-config.ts';
import { homeAt } from '../../src/stack/home.ts';
import { newInstallation } from '../../src/stack/installation.ts';
import { scratchFolder } from '../support/index.ts';

const OURS = 'presence: { matrix_timeout_seconds: 90 }\n';
const SYNAPSES = 'synapse: { extra_settings: { presence: { sync_online_timeout: 30s } } }\n';

function timeoutWith(yaml: string): number | null {
  const home = homeAt(scratchFolder('timers'));
  writeFileSync(home.config, yaml);
  const config = loadHomeConfig(home, newInstallation('localhost'), localAddresses(20_000), {});
  return config.presence.matrix_timeout_seconds;
}

test("a data folder never counts on a longer presence than its Synapse's", () => {
  expect(timeoutWith('synapse: { extra_settings: { presence: { enabled: true } } }')).toBe(180);
  expect(timeoutWith(OURS)).toBe(90);
  expect(timeoutWith(SYNAPSES)).toBeNull();
  expect(() => timeoutWith(OURS + SYNAPSES)).toThrow(
    /matrix_timeout_seconds .*sync_online_timeout; remove one/,
  );
});
