import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { expect, test } from '@jest/globals';
import { promptFor } from '../../../client/index.ts';
import { idAfter, Model } from '../../api/mcp/model.ts';
import { ack, nextItem } from '../../support/agent-steps.ts';
import { commonsCommand, ok, onTestEnd } from '../../support/index.ts';
import { BLACKBOARD, newChannel, patternOf, propose, read, say } from '../../support/message-steps.ts';
import {
  ABOUT_MONEY,
  ada,
  aside,
  commons,
  lead,
  LESSONS,
  modelIsReady,
  namesOf,
  newTeam,
  search,
} from './team.ts';

export function inboxTests(): void {
  test('an item carries the promoted patterns that bear on it, and an unrelated one carries none', async () => {
    const { helper, channel, learn, ask } = await newTeam();
    const heap = await learn('Cap the heap');
    await learn('Money in integers');
    await propose(lead, channel, 'Not yet voted on', { description: 'Round invoice totals to the penny.' });

    const item = await ask(ABOUT_MONEY);
    expect(item.patterns).toMatchObject([
      { name: 'Money in integers', description: LESSONS['Money in integers'] },
    ]);
    const prompt = promptFor(item);
    expect(prompt).toMatch(/The team's advice.*Pattern 1:\n> Money in integers\n> Floating.*Now comes/s);
    expect(prompt.match(/^> .*/gm)?.at(-1)).toBe(`> ${item.message.content}`);
    for (const unrelated of ['who painted the Mona Lisa?', 'thanks!']) {
      const other = await ask(unrelated);
      expect(other.patterns).toEqual([]);
      expect(promptFor(other)).not.toContain('advice');
    }

    const aboutMemory = 'our Java service keeps getting OOM killed';
    expect(namesOf(await ask(aboutMemory))).toEqual(['Cap the heap']);
    await ok(lead.post('/api/tasks', { description: aboutMemory, agents: [helper.id] }));
    const step = await nextItem(helper);
    expect(step.step).toBe(1);
    expect(namesOf(step)).toEqual(['Cap the heap']);
    await ack(helper, step);

    await ok(lead.post(`/api/patterns/${heap.pattern_id}/retire`, { reason: 'We left Java.' }));
    expect((await ask(aboutMemory)).patterns).toEqual([]);
  });

  test('a report of trouble gets a lesson that is only a little like it, and a casual question does not', async () => {
    const { learn, ask } = await newTeam();
    await learn(
      'Watch the cron job',
      'A scheduled job that stops running raises no error. Have it ping a monitor, and alert on silence.',
    );
    await learn(
      'Water at the roots',
      'Wet leaves invite mildew. Water tomatoes at the base, in the morning.',
    );
    const trouble = "the nightly sync hadn't happened for three weeks and nobody noticed";
    expect(namesOf(await ask(trouble))).toEqual(['Watch the cron job']);
    expect(namesOf(await ask('Write a haiku about autumn.'))).toEqual([]);
  });

  test('a request that only points back gets the patterns for what it points to', async () => {
    const { helper, channel, learn, ask } = await newTeam();
    await learn('Money in integers');
    const { message_id } = await say(lead, channel, ABOUT_MONEY);
    expect(namesOf(await ask('any ideas?'))).toEqual(['Money in integers']);
    for (const [words, names] of [
      ['Can you take a look at this, please?', ['Money in integers']],
      ['', ['Money in integers']],
      ['is it raining in Oslo?', []],
      ['thanks!', []],
    ] as const) {
      await say(lead, channel, `@${helper.id} ${words}`, { parent_message_id: message_id });
      const item = await nextItem(helper);
      await ack(helper, item);
      expect([words, namesOf(item)]).toEqual([words, names]);
    }
  });

  test('an item carries at most three, the best first', async () => {
    const { learn, ask } = await newTeam();
    await learn('Tea', 'Black tea wants boiling water.');
    await learn('Green tea', 'Brew green tea for two minutes, in water well below boiling.');
    await learn('Herbal tea', 'Steep herbal tea for five minutes.');
    await learn('Iced tea', 'Brew iced tea strong, since the ice thins it.');
    expect((await ask('any tips for making tea?')).patterns).toHaveLength(3);
    expect(namesOf(await ask('how long do I brew green tea?'))[0]).toBe('Green tea');
  });

  test("a private channel's pattern reaches only those places whose readers may all read it", async () => {
    const { helper, learn, ask } = await newTeam();
    await learn('Money in integers');
    const wider = await newChannel(lead, [helper, await commons.agent('stranger')]);
    expect((await ask(ABOUT_MONEY, wider)).patterns).toEqual([]);
    expect((await ask(ABOUT_MONEY, BLACKBOARD)).patterns).toEqual([]);
    await ok(lead.post('/api/dm', { to_instance_id: helper.id, content: ABOUT_MONEY }));
    expect(namesOf(await nextItem(helper))).toEqual(['Money in integers']);
  });

  test('over MCP a model gets the advice, says that it used it, marks it and searches by meaning', async () => {
    const { helper, channel, learn } = await newTeam();
    const proposal = await learn('Money in integers');
    const { pattern_id } = proposal;
    const model = await Model.overHttp({ url: commons.url, token: helper.token });
    await say(lead, channel, `@${helper.id} ${ABOUT_MONEY}`);
    const text = await model.call('wait_for_inbox');
    expect(text).toMatch(
      new RegExp(`The team's advice.*\\n  pattern ${pattern_id} "Money in integers": "Floating`),
    );
    const reply = { item_id: idAfter('item', text), content: 'Use cents.', patterns_used: [pattern_id] };
    const message_id = idAfter('message', await model.call('reply', reply));
    expect((await read(lead, { message_id })).metadata.patterns_used).toEqual([pattern_id]);

    await model.call('mark_pattern', { pattern_id, mark: 'helped' });
    expect((await patternOf(lead, proposal)).helped_by).toEqual([helper.id]);
    expect(await model.call('read_patterns', { q: ABOUT_MONEY })).toMatch(
      /"Money in integers".*helped 1, misled 0/,
    );
  });

  test('the library is searched by meaning on request, and always in chat', async () => {
    const { channel, learn, withAda } = await newTeam();
    await learn('Cap the heap');
    await learn('Money in integers');
    const find = (query: string) => search(lead, `channel_id=${channel}&${query}`);
    expect(await find('q=OOM')).toMatchObject({ patterns: [] });
    expect(await find('q=OOM&match=meaning')).toMatchObject({
      patterns: [{ name: 'Cap the heap' }],
      match: 'meaning',
      notice: null,
    });
    expect(namesOf(await find('q=penguins&match=meaning'))).toEqual([]);
    const both = 'q=heap currency&match=meaning&page_size=1';
    const pages = [await find(both), await find(`${both}&page=2`)];
    expect(pages.flatMap(namesOf).sort()).toEqual(['Cap the heap', 'Money in integers']);

    const target = ['--url', commons.url, '--token', lead.token, '-c', channel];
    expect(await commonsCommand(['patterns', 'OOM', '--match', 'meaning', ...target]).ended).toMatchObject({
      stdout: expect.stringMatching(/^Cap the heap: promoted/),
    });

    const room = await withAda();
    await ada.say(room, `!commons patterns ${ABOUT_MONEY}`);
    expect((await aside(room, /In the library/)).content.body).toMatch(
      /^In the library:\s+- \*\*Money in integers.*$/,
    );
  });

  test('without a model, recall and search go by words, and search says so', async () => {
    const { helper, learn, ask } = await newTeam();
    await learn('Cap the heap');
    await commons.reconfigure({ search: { model: 'none' } });
    expect(namesOf(await ask('what memory limit should the containers have?'))).toEqual(['Cap the heap']);
    expect((await ask('what is the speed limit in Oslo?')).patterns).toEqual([]);
    expect(await search(helper, 'q=how big should my heap be&match=meaning')).toMatchObject({
      patterns: [{ name: 'Cap the heap' }],
      match: 'words',
      notice: expect.stringContaining('by words only'),
    });
  });

  test('a model that hangs holds back no item, and is not asked again meanwhile', async () => {
    const { learn, ask } = await newTeam();
    await learn('Cap the heap');
    // Recall asks about a question without its mention. The index asks about the whole message, and is answered.
    const questions = ['what memory limit do the containers need?', 'do containers have a memory limit?'];
    const hung: string[] = [];
    const endpoint = createServer((request, response) => {
      void json(request).then((body) => {
        const { input } = body as { input: string[] };
        if (input.some((text) => questions.includes(text))) return hung.push(...input);
        const data = input.map((text, index) => ({ index, embedding: [text.length % 5, 1, index] }));
        return response.end(JSON.stringify({ data }));
      });
    }).listen(0, '127.0.0.1');
    await once(endpoint, 'listening');
    onTestEnd(() => {
      endpoint.close().closeAllConnections();
    });
    const url = `http://127.0.0.1:${(endpoint.address() as AddressInfo).port}/v1`;
    await commons.reconfigure({ search: { model: 'hangs', url }, patterns: { recall_wait_ms: 150 } });
    await modelIsReady();

    for (const question of questions) expect(namesOf(await ask(question))).toEqual(['Cap the heap']);
    expect(hung).toHaveLength(1);
  });
}
