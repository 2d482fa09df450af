import type { Command } from 'commander';
import { homeOption } from '../options.ts';

export function registerUser(program: Command): void {
  program
    .command('user')
    .description("manage people's accounts on the running stack")
    .command('add')
    .description('make an account that is already in the default rooms, and print its password')
    .argument('<name>', 'the part of the Matrix id before the colon, such as ada')
    .addOption(homeOption())
    .option('--json', 'print {"user_id", "password"}')
    .action(async (name: string, options: { home: string; json?: true }) => {
      const { addPerson } = await import('../stack/accounts.ts');
      const { homeAt } = await import('../stack/home.ts');
      const person = await addPerson(homeAt(options.home), name);
      console.log(
        options.json ? JSON.stringify(person) : `User      ${person.user_id}\nPassword  ${person.password}`,
      );
    });
}
