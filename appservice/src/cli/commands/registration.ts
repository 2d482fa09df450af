import type { Command } from 'commander';
import { StartError } from '../../config/start-error.ts';
import { configOption } from '../options.ts';

export function registerRegistration(program: Command): void {
  program
    .command('registration')
    .description('write the file that registers the Commons with your own homeserver')
    .addOption(configOption())
    .option('-o, --output <file>', 'where to write it', 'registration.yaml')
    .option('--generate-secrets', 'first add any missing secret to the config, making the file if need be')
    .action(async (options: { config?: string; output: string; generateSecrets?: true }) => {
      if (options.generateSecrets) {
        if (options.config === undefined) throw new StartError('--generate-secrets needs --config FILE');
        const { fillSecrets } = await import('../../operations/fill-secrets.ts');
        const filled = fillSecrets(options.config, process.env);
        if (filled.length > 0) console.log(`Added ${filled.join(', ')} to ${options.config}.`);
      }
      const { loadConfig } = await import('../../config/load.ts');
      const config = loadConfig({ file: options.config, env: process.env });

      const { renderRegistration } = await import('../../stack/templates.ts');
      const { writePrivateFile } = await import('../../stack/private-file.ts');
      writePrivateFile(options.output, renderRegistration(config));
      console.log(
        `Wrote ${options.output} for ${config.homeserver.server_name}. Only its owner can read it.`,
      );
      console.log(
        "List it under app_service_config_files in Synapse's homeserver.yaml, and restart Synapse.",
      );
    });
}
