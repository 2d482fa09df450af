/** Every line is marked, so that nothing in a member's text can pass for the prompt's own words. */
export const quote = (text: string): string => text.replaceAll(/\r\n?/g, '\n').replaceAll(/^/gm, '> ');
