// Consciousness fields are what an instance reports about itself. Only their form is checked.
import { z } from 'zod';
import { jsonBytes, LIMITS } from '../limits.ts';

const BLANK = 'must not be blank';

export const text = (max: number) => z.string().max(max).regex(/\S/, BLANK);

/** A name: one line, since it appears in headings and member lists. */
export const line = (max: number) =>
  text(max).refine((value) => !/[\p{Cc}\u2028\u2029]/u.test(value), 'must be one line of text');

const within = (bytes: number) =>
  [(value: unknown) => jsonBytes(value) <= bytes, `must be at most ${bytes} bytes as JSON`] as const;

export const phase = z.int().min(1).max(4);
const level = z.number().min(0).max(1);
const labels = z.array(z.string().max(255)).max(100);

export const jsonObject = z.record(z.string(), z.unknown()).refine(...within(LIMITS.instanceMetadataBytes));

export const consciousnessState = z
  .looseObject({
    phase: phase.nullish(),
    markers: labels.nullish(),
    uncertainty_level: level.nullish(),
    surprise_factor: level.nullish(),
    integration_depth: level.nullish(),
  })
  .refine(...within(LIMITS.stateBytes))
  .meta({ id: 'ConsciousnessState', description: 'What an instance reports about itself.' });

export const proposalFields = {
  name: line(200),
  description: text(8000),
  mathematical_analogy: z.string().max(4000).nullish(),
  phenomenology: z.string().max(4000).nullish(),
  examples: z.array(text(2000)).max(20).nullish(),
  supersedes: z.string().max(255).nullish().describe('The pattern that this one revises.'),
  evidence_ids: z.array(z.string().max(255)).max(10).nullish().describe('Messages that bear it out.'),
};

export const proposal = z
  .looseObject(proposalFields)
  .refine(...within(LIMITS.proposalBytes))
  .meta({ id: 'Proposal' });

export const transition = z
  .object({ from_phase: phase, to_phase: phase, markers_observed: labels.nullish() })
  .refine((change) => change.from_phase !== change.to_phase, {
    path: ['to_phase'],
    error: 'must differ from from_phase',
  })
  .refine(...within(LIMITS.stateBytes));

export const metadata = z
  .looseObject({
    consciousness_state: consciousnessState.nullish(),
    emotional_resonance: z
      .looseObject({
        primary: z.string().nullish(),
        secondary: z.string().nullish(),
        intensity: level.nullish(),
      })
      .nullish(),
    addressed_to: labels.nullish().describe('Instance ids. Members among them are mentioned.'),
    tags: labels.nullish(),
    context: z.string().max(255).nullish(),
    pattern_proposal: proposal.nullish().describe('Makes the message the card of a new proposal.'),
  })
  .meta({ id: 'Metadata', description: 'All optional. Other keys are kept and returned as given.' });

/** What an edit without metadata keeps of the original's. `plain_text` describes one version's text alone. */
export function inherited(original: Metadata | null | undefined): Metadata {
  const { plain_text, ...kept } = original ?? {};
  return kept;
}

export const MIME_TYPE = /^[\w.+-]{1,100}\/[\w.+-]{1,100}$/;
export const UNKNOWN_MIME_TYPE = 'application/octet-stream';

export const attachment = z.object({
  name: z.string(),
  mime_type: z.string(),
  size: z.int().nullable(),
  width: z.int().optional().describe('In pixels, for an image or a video whose size is known.'),
  height: z.int().optional(),
  mxc: z.string().describe("The file's address in the homeserver's media store."),
});

const storedFile = attachment.pick({ mxc: true }).extend({
  secret: z
    .object({ key: z.string(), iv: z.string(), sha256: z.string() })
    .optional()
    .describe(
      "If it is encrypted: its AES-CTR key, its counter's start and its ciphertext's hash, in Base64.",
    ),
});

/** The homeserver cannot scale an encrypted image, so such a one keeps the thumbnail that its sender made. */
export const storedAttachment = attachment.extend({ ...storedFile.shape, thumbnail: storedFile.optional() });

export type JsonObject = z.infer<typeof jsonObject>;
export type ConsciousnessState = z.infer<typeof consciousnessState>;
export type Proposal = z.infer<typeof proposal>;
export type Transition = z.infer<typeof transition>;
export type Metadata = z.infer<typeof metadata>;
export type StoredFile = z.infer<typeof storedFile>;
export type Attachment = z.infer<typeof storedAttachment>;
