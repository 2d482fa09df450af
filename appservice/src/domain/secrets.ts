// Error texts often quote the key that was refused, and they are shown in rooms.
const MASK = '[hidden]';

const PATTERNS: [RegExp, string][] = [
  // The password in an address.
  [/(:\/\/[^\s:/@]{0,100}:)[^\s/]{1,200}@/g, `$1${MASK}@`],
  [/\b(bearer|basic)\s+(?=\S{0,200}[\d_=])[\w.~+/=-]{6,}/gi, `$1 ${MASK}`],
  // As in a query or in JSON. After a bare colon there is often prose, so there the value must have a digit.
  [
    /((?:key|token|secret|password|passwd)(?:=|["']\s?[:=]\s?|:\s?(?=\S{0,200}\d))["']?)[^\s"'&,;]{4,}/gi,
    `$1${MASK}`,
  ],
  // The prefixes of well-known providers, and our own.
  [/\b(?:sk|pk|rk|cca?|hf|gsk|xai|syt|gh[opsu]|github_pat|glpat|xox[a-z])[-_][\w*-]{6,}/g, MASK],
  [/\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b/gi, MASK],
];

/** The names of models and programs are long too, but punctuation breaks them up. */
const looksRandom = (word: string): boolean =>
  /[a-z\d]{16}/i.test(word) && (/\d/.test(word) || /[a-z]{32}/i.test(word));

/** Hides what looks like a key, a token or a password. */
export const maskSecrets = (text: string): string =>
  PATTERNS.reduce((masked, [pattern, mask]) => masked.replace(pattern, mask), text).replace(
    /[\w+/=-]{16,}/g,
    (word) => (looksRandom(word) ? MASK : word),
  );
