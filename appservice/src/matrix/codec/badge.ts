// HTML around a message's text. It keeps to the tags that the Matrix specification asks clients to allow.
import { toolsUsed } from '../../domain/answers.ts';
import { counted } from '../../domain/counted.ts';
import type { Metadata } from '../../domain/schemas/metadata.ts';
import { clip } from '../../domain/storable.ts';
import { escapeHtml } from './html.ts';

/** A grey that can be read on a light theme and on a dark one. */
const GREY = '#7d8590';
const KEYS_SHOWN = 5;
const TOOLS_LENGTH = 400;

const quiet = (text: string): string => `<sub><span data-mx-color="${GREY}">${escapeHtml(text)}</span></sub>`;

const level = (name: string, value: number | null | undefined): string[] =>
  typeof value === 'number' ? [`${name} ${Math.round(value * 100)}%`] : [];

/** What the sender reports about itself: its tools, phase and uncertainty in view, and the rest folded beneath them. */
export function badge(metadata: Metadata, label: string | undefined): string {
  const { consciousness_state: state, emotional_resonance: feeling } = metadata;
  const markers = state?.markers ?? [];
  const tools = toolsUsed(metadata);
  const feelings = [feeling?.primary, feeling?.secondary].filter(Boolean).join(', ');
  const shown = [
    ...(label ? [label] : []),
    ...(tools.length > 0 ? [`used ${clip(tools.join(', '), TOOLS_LENGTH)}`] : []),
    ...(state?.phase ? [`phase ${state.phase}`] : []),
    ...level('uncertainty', state?.uncertainty_level),
    ...(markers.length > 0 ? [counted(markers.length, 'marker')] : []),
  ].join(' · ');
  const folded = [
    markers.length > 0 ? [`markers: ${markers.join(', ')}`] : [],
    [...level('surprise', state?.surprise_factor), ...level('integration depth', state?.integration_depth)],
    feelings ? [`emotional resonance: ${feelings}`, ...level('intensity', feeling?.intensity)] : [],
  ].flatMap((parts) => (parts.length > 0 ? quiet(parts.join(' · ')) : []));

  // The line feed parts it from the text in a preview, which drops the tags.
  if (folded.length === 0) return shown && `\n<div>${quiet(shown)}</div>`;
  return `\n<details><summary>${quiet(shown || 'reported state')}</summary>${folded.join('<br>')}</details>`;
}

function outlineOf(data: object): string {
  if (Array.isArray(data)) return counted(data.length, 'item');
  const keys = Object.keys(data);
  const named = keys.slice(0, KEYS_SHOWN).map((key) => clip(key, 40));
  return [...named, ...(keys.length > KEYS_SHOWN ? ['…'] : [])].join(', ') || 'empty';
}

/** A JSON object or list, folded under its outline. Null for any other text. */
export function foldedData(text: string): string | null {
  if (!/^\s*[{[]/.test(text)) return null;
  let data: object;
  try {
    data = JSON.parse(text) as object;
  } catch {
    return null;
  }
  const code = `<pre><code class="language-json">${escapeHtml(indented(text, data))}</code></pre>`;
  return `<details><summary>Data: ${escapeHtml(outlineOf(data))}</summary>${code}</details>`;
}

/** Only if writing it again changes nothing but spaces, which a very long number or a repeated key would. */
function indented(text: string, data: object): string {
  const squeezed = (json: string) => json.replace(/\s/g, '');
  // Indentation grows with the square of the depth.
  if (text.length > 4_000 || text.includes('\n')) return text;
  const tidy = JSON.stringify(data, null, 2);
  return squeezed(tidy) === squeezed(text) && tidy.length < 20_000 ? tidy : text;
}
