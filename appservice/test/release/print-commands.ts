// Preloaded into `commons`, this prints all its commands as JSON instead of running one. It shows what `--help` does,
// and also which flags are required, at the cost of one process where `--help` takes one for each command.
import { createRequire } from 'node:module';
import type * as Commander from 'commander';
import type { Parts, Schema } from './compare.ts';

const { Command } = createRequire(String(process.argv[1]))('commander') as typeof Commander;

const valueOf = ({ argChoices, variadic }: Commander.Option | Commander.Argument): Schema => {
  const one = argChoices ? { enum: argChoices } : { type: 'string' };
  return variadic ? { anyOf: [one, { type: 'array' }] } : one;
};

function describe(command: Commander.Command, parent: string): Parts {
  const properties: Record<string, Schema> = {};
  const required: string[] = [];
  for (const option of command.options) {
    const forms = [
      ...(option.required ? [] : [{ type: 'boolean' }]),
      ...(option.required || option.optional ? [valueOf(option)] : []),
    ];
    for (const name of [option.long, option.short, option.envVar])
      if (name) properties[name] = { anyOf: forms };
    if (option.mandatory) required.push(option.long ?? option.flags);
  }
  for (const [index, argument] of command.registeredArguments.entries()) {
    properties[`argument ${index + 1}`] = valueOf(argument);
    if (argument.required) required.push(`argument ${index + 1}`);
  }
  const part = { schema: { type: 'object', properties, required }, isInput: true };
  const parts: Parts = {};
  for (const name of [command.name(), ...command.aliases()]) {
    const line = `${parent} ${name}`.trim();
    Object.assign(parts, { [line]: part }, ...command.commands.map((child) => describe(child, line)));
  }
  return parts;
}

Command.prototype.parseAsync = function (this: Commander.Command) {
  console.log(JSON.stringify(describe(this, '')));
  return Promise.resolve(this);
};
