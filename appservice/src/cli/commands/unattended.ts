import type { Command } from 'commander';
import type { UnitOptions } from '../../stack/units.ts';
import { homeOption, wholeNumber } from '../options.ts';

export function registerUnattended(program: Command): void {
  program
    .command('unattended')
    .description('write a systemd unit and a launchd file that run `commons up` from boot on')
    .addOption(homeOption())
    .option('--base-port <n>', 'as for `up` (default: that of the last start)', wholeNumber(1024, 65526))
    .option('--no-element', 'as for `up`')
    .action(async (options: UnitOptions) => {
      const { writeUnits } = await import('../../stack/units.ts');
      writeUnits(options);
    });
}
