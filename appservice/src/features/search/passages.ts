/** One vector stands for about a paragraph. More text would blur it. */
const LENGTH = 600;

/** Where a passage may end, the best kind of place first. */
const BREAKS = [/\n\s*\n/g, /[.!?]\s|[。\n]/g, /\s/g];

function endOfFirst(text: string): number {
  if (text.length <= LENGTH) return text.length;
  const window = text.slice(LENGTH / 3, LENGTH);
  const last = BREAKS.map((mark) => [...window.matchAll(mark)].at(-1)).find(Boolean);
  return last ? LENGTH / 3 + last.index + last[0].length : LENGTH;
}

/** Cuts a text into the pieces that are embedded. Joined, they are the text again. */
export function passagesOf(text: string): string[] {
  const passages: string[] = [];
  for (let rest = text; rest !== '';) {
    const end = endOfFirst(rest);
    passages.push(rest.slice(0, end));
    rest = rest.slice(end);
  }
  return passages;
}
