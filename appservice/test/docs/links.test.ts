import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from '@jest/globals';
import MarkdownIt from 'markdown-it';
import { packageRoot } from '../../../bin/launcher/paths.js';
import { committed } from '../support/committed.ts';

const exists = (path: string) => existsSync(join(packageRoot, path));

const files = execFileSync('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], {
  cwd: packageRoot,
  encoding: 'utf8',
})
  .split('\0')
  .filter((path) => path !== '' && exists(path));

/** A page's relative links, and the anchors that GitHub gives its headings. */
function outline(path: string) {
  const tokens = new MarkdownIt({ html: true }).parse(committed(path), {});
  const links = tokens
    .flatMap(({ children }) => children ?? [])
    .flatMap((token) => token.attrGet('href') ?? token.attrGet('src') ?? [])
    .map(String)
    .filter((link) => !URL.canParse(link));
  const anchors = tokens
    .filter((_, index) => tokens[index - 1]?.type === 'heading_open')
    .map(({ content }) =>
      content
        .toLowerCase()
        .replaceAll(/[^\p{L}\p{N} _-]/gu, '')
        .replaceAll(' ', '-'),
    );
  return { links, anchors };
}

const pages = new Map(files.filter((path) => path.endsWith('.md')).map((path) => [path, outline(path)]));

/** The target is a path from the repository's root, with or without an anchor. */
function resolves(target: string): boolean {
  const [path = '', anchor] = decodeURI(target).split('#');
  return anchor === undefined ? exists(path) : (pages.get(path)?.anchors.includes(anchor) ?? false);
}

const targetOf = (page: string, link: string) =>
  link.startsWith('#') ? page + link : join(dirname(page), link);

test('every relative link in a Markdown file leads to a file or a heading', () => {
  const links = [...pages].flatMap(([page, { links }]) => links.map((link) => ({ page, link })));
  expect(links).toContainEqual({ page: 'README.md', link: 'docs/tutorial.md' });
  expect(links.filter(({ page, link }) => !resolves(targetOf(page, link)))).toEqual([]);
});

test('every page of the manual that another file names exists', () => {
  const named = files
    .filter((file) => !pages.has(file) && !/\.(png|gz)$/.test(file))
    .flatMap((file) =>
      [...committed(file).matchAll(/(?<![\w/])docs\/[\w/-]+\.\w+(#[\w-]+)?/g)].map(([path]) => ({
        file,
        path,
      })),
    );
  expect(named).toContainEqual({ file: 'schema/events.json', path: 'docs/reference/matrix-events.md' });
  expect(named.filter(({ path }) => !resolves(path))).toEqual([]);
});

test('the README lists every page of the manual', () => {
  const listed = pages.get('README.md')?.links;
  expect([...pages.keys()].filter((page) => page.startsWith('docs/') && !listed?.includes(page))).toEqual([]);
});
