import { installOnce } from '../../../bin/launcher/install.js';
import { onPath } from '../../../bin/launcher/paths.js';

interface DebianTool {
  title: string;
  packages: string[];
  /** The program's path, if the machine has it. */
  find: () => string | undefined;
}

/** The program on this machine. Root on Debian gets it installed, and anyone else gets undefined. */
export async function findOrInstall({ title, packages, find }: DebianTool): Promise<string | undefined> {
  if (process.getuid?.() === 0 && onPath('apt-get').length > 0) {
    await installOnce({
      title: `${title} from Debian`,
      // One lock for all of them, since apt runs only once at a time.
      name: 'apt',
      isDone: () => find() !== undefined,
      steps: async (run) => {
        const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
        await run('apt-get', ['update'], { env });
        await run('apt-get', ['install', '--yes', '--no-install-recommends', ...packages], { env });
      },
    });
  }
  return find();
}
