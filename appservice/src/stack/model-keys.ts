// How a model's key reaches the runner. It stays in memory: nothing here writes one down.
import type { ModelSettings } from '../config/hosted.ts';
import { nearest } from '../config/nearest.ts';
import { keyOf, keyVariablesOf } from '../runner/secrets.ts';
import type { Home } from './home.ts';
import { readKeys } from './keys-file.ts';
import { plainEnvironment } from './service.ts';

/** This process's variables, and those of the folder's `keys.env` that it lacks. An empty one counts as unset. */
export function runnerEnvironment(home: Home): NodeJS.ProcessEnv {
  const env = plainEnvironment();
  for (const [name, value] of Object.entries(readKeys(home))) env[name] ||= value;
  return env;
}

/** Says which variable is missing, and whether one that is set looks like a misspelling of it. */
export function missingKey(model: ModelSettings, env: NodeJS.ProcessEnv) {
  const [variable] = keyVariablesOf(model);
  if (variable === undefined || model.provider === 'local' || keyOf(model, env)) return undefined;
  const similar = Object.keys(env).find(
    (name) => env[name] && name !== variable && nearest(name.toUpperCase(), [variable]),
  );
  return { variable, problem: `${variable} is not set${similar ? ` (though ${similar} is)` : ''}` };
}
