import { type Command, Option } from 'commander';
import type { DoctorOptions } from '../../operations/doctor/examine.ts';
import { configOption, homeOption } from '../options.ts';

export function registerDoctor(program: Command): void {
  program
    .command('doctor')
    .description('name what is wrong or unavailable, and how to fix it; exits with 1 if anything is wrong')
    .addOption(homeOption())
    .addOption(configOption())
    .addOption(new Option('--registration <file>', "also compare the homeserver's copy with the config"))
    .option('--json', 'print the findings as JSON')
    .action(async (options: DoctorOptions & { json?: true }) => {
      const { examine } = await import('../../operations/doctor/examine.ts');
      const { report } = await import('../../operations/doctor/finding.ts');
      const findings = await examine(options);
      console.log(options.json ? JSON.stringify({ findings }) : report(findings));
      if (findings.some(({ status }) => status === 'wrong')) process.exitCode = 1;
    });
}
