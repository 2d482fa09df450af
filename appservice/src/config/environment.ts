import { nearest, sectionNames, type Setting, settings, variableName } from './settings.ts';
import { StartError } from './start-error.ts';

/** The settings that the environment overrides. An empty variable counts as unset, as in Compose. */
export function readEnvironment(env: NodeJS.ProcessEnv): Map<Setting, string> {
  const overrides = new Map<Setting, string>();
  for (const [variable, text] of Object.entries(env)) {
    if (!variable.startsWith('COMMONS_') || !text) continue;
    const setting = settings.find((candidate) => candidate.variable === variable);
    if (setting) overrides.set(setting, text);
    else refuseIfMistaken(variable);
  }
  return overrides;
}

/** Names outside our sections, such as COMMONS_HOME or an agent's COMMONS_TOKEN, are not settings. */
function refuseIfMistaken(variable: string): void {
  const variables = settings.map((setting) => setting.variable);
  const meant = nearest(variable, variables);
  if (meant) throw new StartError(`${variable} is not a setting; did you mean ${meant}?`);

  const prefix = sectionNames.map((name) => variableName(name, '')).find((name) => variable.startsWith(name));
  if (prefix) {
    const siblings = variables.filter((name) => name.startsWith(prefix));
    throw new StartError(`${variable} is not a setting; that section has ${siblings.join(', ')}`);
  }
}
