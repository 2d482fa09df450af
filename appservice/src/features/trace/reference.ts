const MESSAGE_ID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/i;
/** In a link, an event's id follows its room's. The ids of early room versions have a slash or a server in them. */
const EVENT_ID = /(?:^|\/)(\$[\w+/=.:-]+)/;
const MATRIX_URI = /^matrix:(?:r|roomid)\/[^/]+\/e\/([^?#]+)/;

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** The id of a message or of an event in what someone has pasted: an id itself, or a link from a client or the dashboard. */
export function idInReference(pasted: string): string | null {
  const text = pasted.trim().replace(/^[<"'`]|[>"'`]$/g, '');
  const inUri = MATRIX_URI.exec(text)?.[1];
  if (inUri !== undefined) return `$${decoded(inUri)}`;
  const plain = decoded(text);
  // The id of a channel can have the form of a message's, and comes before it in the dashboard's links.
  const message = new RegExp(`(?:^|message=|messages/)(${MESSAGE_ID.source})`, 'i').exec(plain)?.[1];
  return EVENT_ID.exec(plain)?.[1] ?? message?.toLowerCase() ?? null;
}
