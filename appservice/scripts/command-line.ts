// Prints the reference of every `commons` command. It is a program of its own, because the command's entry point
// parses its arguments as soon as it is imported.
import { type Argument, Command, type Option } from 'commander';
import { code, paragraphs, sentence, table } from './markdown.ts';

/** The page explains these once, so a command only names them. */
const isShared = ({ long = '', description }: Option): boolean =>
  ['--home', '--url', '--token', '--as'].includes(long) || description === 'print JSON';

function meaningOf({ description, argChoices, defaultValue }: Argument | Option): string {
  return [
    sentence(description),
    argChoices && `It is one of ${argChoices.map(code).join(', ')}.`,
    ['string', 'number'].includes(typeof defaultValue) && `The default is ${code(String(defaultValue))}.`,
  ]
    .filter(Boolean)
    .join(' ');
}

function sectionsOf(command: Command, name: string): string[] {
  if (command.commands.length > 0)
    return command.commands.flatMap((child) => sectionsOf(child, `${name} ${child.name()}`));
  const shared = command.options.filter(isShared).map(({ long = '' }) => code(long));
  const rows = [
    ...command.registeredArguments.map((one) => [code(one.name()), meaningOf(one)]),
    ...command.options.filter((one) => !isShared(one)).map((one) => [code(one.flags), meaningOf(one)]),
  ];
  return [
    paragraphs([
      `### ${code(name)}`,
      sentence(command.description()),
      command.registeredArguments.length > 0 && `Usage: ${code(`${name} ${command.usage()}`)}`,
      rows.length > 0 && table(['Argument or flag', 'Meaning'], rows),
      shared.length > 0 && `Shared flags: ${shared.join(', ')}.`,
    ]),
  ];
}

Command.prototype.parseAsync = function (this: Command) {
  process.stdout.write(paragraphs(sectionsOf(this, this.name())));
  return Promise.resolve(this);
};
await import('../src/cli/main.ts');
