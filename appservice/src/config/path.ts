import { homedir } from 'node:os';
import { z } from 'zod';

/** No shell reads a config file, a unit or `--flag=value`, so the `~` that people write there is expanded here. */
export const expandHome = (path: string): string => path.replace(/^~(?=\/|$)/, homedir);

/** A file or a folder. What else a shell would have expanded is refused, so that it does not become a folder's name. */
export const pathSetting = z
  .string()
  .min(1)
  .overwrite(expandHome)
  .refine(
    (path) => !/^(~|\$[{A-Za-z_])/.test(path),
    'starts with what only a shell expands; write the whole path, or start it with ~/',
  );
