// Holds what was acknowledged against what each place shows. It shares no code with the product.

/** A write, or its trace somewhere. Every message has a label of its own, with which its text begins. */
export interface Write {
  kind: 'message' | 'edit' | 'reaction' | 'promotion' | 'announcement';
  channel: string;
  /** A Matrix id. Empty for a promotion and its announcement. */
  sender: string;
  /** Of the message itself, or of the one that it is about. */
  label: string;
  /** A reaction to a digested message, which Matrix is not to get. */
  isLocal?: boolean;
}

export interface Place {
  name: string;
  /** In the order in which the place holds them. */
  writes: Write[];
}

export interface Violation {
  place: string;
  what: 'lost' | 'doubled' | 'never acknowledged' | 'out of order' | 'wrong answer';
  detail: string;
}

const describe = ({ kind, channel, sender, label }: Write) => `${kind} ${label} of ${sender} in ${channel}`;

/** Every write is repeated until it is acknowledged, so a place holds all of them and nothing else. */
export function check(acknowledged: Write[], { name: place, writes }: Place): Violation[] {
  const violations: Violation[] = [];
  const found = Map.groupBy(writes, describe);
  const turn = new Map(acknowledged.map((write, index) => [describe(write), index]));

  for (const detail of turn.keys()) {
    const times = found.get(detail)?.length ?? 0;
    if (times !== 1) violations.push({ place, what: times === 0 ? 'lost' : 'doubled', detail });
  }
  for (const detail of found.keys())
    if (!turn.has(detail)) violations.push({ place, what: 'never acknowledged', detail });

  const messages = writes.filter(({ kind }) => kind === 'message');
  for (const line of Map.groupBy(messages, ({ sender, channel }) => `${sender} ${channel}`).values()) {
    let latest = -1;
    for (const detail of new Set(line.map(describe))) {
      const sent = turn.get(detail) ?? latest;
      if (sent < latest) violations.push({ place, what: 'out of order', detail });
      latest = Math.max(latest, sent);
    }
  }
  return violations;
}
