// A terminal obeys control characters, and reorders text at bidi marks.
const CONTROL_CHARACTERS = /[^\P{Cc}\n\t]|[\u2028-\u202E\u2066-\u2069]/gu;

const escaped = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** Keeps line breaks and tabs, and writes every other control character as an escape. */
export const escapeControls = (text: string): string =>
  text.replaceAll('\r\n', '\n').replaceAll(CONTROL_CHARACTERS, escaped);
