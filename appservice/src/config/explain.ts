import type { z } from 'zod';
import { keyIn, nearest } from './nearest.ts';
import { sectionNames, settings } from './settings.ts';

const TYPES: Record<string, string> = {
  string: 'text; put it in quotes',
  number: 'a number, without a unit or separators',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list, such as [a, b]',
  object: 'indented lines of `key: value`',
  record: 'indented lines of `key: value`',
};

/** Describes one of zod's issues as the end of a sentence about a setting. It never quotes the value. */
export const explainIssue: z.core.$ZodErrorMap = (issue) => {
  switch (issue.code) {
    case 'invalid_type':
      return `must be ${TYPES[issue.expected] ?? issue.expected}`;
    case 'invalid_value':
      return `must be one of ${issue.values.map(String).join(', ')}`;
    case 'too_small':
      if (issue.origin === 'string' && issue.minimum === 1) return 'must not be empty';
      return `must be ${issue.inclusive ? 'at least' : 'more than'} ${issue.minimum}`;
    case 'too_big':
      return `must be ${issue.inclusive ? 'at most' : 'less than'} ${issue.maximum}`;
    case 'invalid_format':
      return issue.format === 'url' ? 'must be an address that starts with http:// or https://' : undefined;
    default:
      return undefined;
  }
};

export function explainUnknownKey(section: string | undefined, written: string): string {
  const key = keyIn(written);
  const siblings = settings.filter((setting) => setting.section === section).map((setting) => setting.key);
  const known = section === undefined ? sectionNames : siblings;
  const qualify = (name: string) => (section === undefined ? name : `${section}.${name}`);
  const opening = `${qualify(key)}${key === written ? '' : '...'} is not a setting`;

  const meant = nearest(key.toLowerCase(), known);
  if (meant) return `${opening}; did you mean ${qualify(meant)}?`;
  const elsewhere = settings.find((setting) => setting.key === key || setting.path === key);
  if (elsewhere)
    return `${opening}; did you mean ${elsewhere.key}, indented under \`${elsewhere.section}:\`?`;
  return `${opening}; ${section === undefined ? 'the sections are' : `${section} has`} ${known.join(', ')}`;
}
