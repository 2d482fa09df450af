// How much a request to a model may hold, and what to leave out when the model refuses it.
import type { ModelMessage, ToolSet } from 'ai';
import { LRUCache } from 'lru-cache';
import type { ModelSettings } from '../config/hosted.ts';
import type { ModelFailure } from './failures.ts';
import { limitsOf } from './providers.ts';

/** On the low side, since code and most languages take more tokens than English prose. */
const CHARACTERS_PER_TOKEN = 3;
/** The share of the context that is left for the answer. */
const ANSWER_SHARE = 0.2;
const SMALLEST_ROOM = 1_000;

/** What a request may hold. `room` is the characters of its messages. */
export interface Allowance {
  room: number;
  tools: boolean;
  images: boolean;
}

/** What a model turned out to allow. It is forgotten after a while, in case the cause was something else. */
const learned = new LRUCache<string, Partial<Allowance>>({ max: 1_000, ttl: 3_600_000 });

const isImage = (value: unknown) => (Object(value) as { type?: unknown }).type === 'file';

/** In characters, without images. */
export const sizeOf = (value: unknown): number =>
  JSON.stringify(value, (_, part: unknown) => (isImage(part) ? undefined : part)).length;

export const hasImages = (messages: ModelMessage[]) =>
  messages.some(({ content }) => Array.isArray(content) && content.some(isImage));

export const sizeOfTools = (tools: ToolSet = {}): number =>
  sizeOf(Object.values(tools).map(({ description, inputSchema }) => [description, inputSchema]));

export function allowanceOf(model: ModelSettings, instructions: string, tools?: ToolSet): Allowance {
  const known = learned.get(JSON.stringify(model));
  const { contextTokens } = limitsOf(model);
  const whole = contextTokens * (1 - ANSWER_SHARE) * CHARACTERS_PER_TOKEN - instructions.length;
  const usesTools = known?.tools ?? model.tools;
  const room = Math.min(whole - (usesTools ? sizeOfTools(tools) : 0), known?.room ?? Infinity);
  return {
    room: Math.max(SMALLEST_ROOM, room),
    tools: usesTools,
    images: model.images && model.provider !== 'local',
  };
}

/** What to leave out after this failure, if anything can be. */
export function lessThan(
  allowance: Allowance,
  sent: ModelMessage[],
  { kind }: ModelFailure,
): Partial<Allowance> | null {
  const size = Math.min(allowance.room, sizeOf(sent));
  if (kind === 'overflow' && size > SMALLEST_ROOM) return { room: Math.max(SMALLEST_ROOM, size / 2) };
  // A damaged image is refused in many ways, and must not block the conversation that it is in.
  if (['images', 'refused', 'overflow'].includes(kind) && hasImages(sent)) return { images: false };
  return (kind === 'tools' || kind === 'overflow') && allowance.tools ? { tools: false } : null;
}

export function learn(model: ModelSettings, lessons: Partial<Allowance>): void {
  const key = JSON.stringify(model);
  if (Object.keys(lessons).length > 0) learned.set(key, { ...learned.get(key), ...lessons });
}
