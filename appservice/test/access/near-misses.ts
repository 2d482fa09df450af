// Values that mostly follow a JSON Schema. Purely random ones would be refused at the first check, and test no other.
import * as fc from 'fast-check';

interface Schema {
  $ref?: string;
  $defs?: Record<string, Schema>;
  type?: string | string[];
  const?: unknown;
  enum?: unknown[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema | boolean;
  items?: Schema;
  minimum?: number;
  maximum?: number;
  contentMediaType?: string;
}

const AWKWARD = [
  '',
  ' ',
  '\0',
  '\ud800',
  "'",
  '\\',
  '?',
  '??',
  '%',
  '$1',
  '__proto__',
  'constructor',
  '<b>',
  '@',
  '@:',
  '\r\n',
  ':*',
  '(',
  '\u202e',
];
const LONG = [
  ['x', 256],
  ['🌀', 300],
  ['é ', 3_000],
  ['x', 3_000],
  ['> ', 5_000],
  ['[', 9_000],
  ['*a', 4_000],
] as const;

export const text = fc.oneof(
  { arbitrary: fc.string({ unit: 'grapheme', minLength: 1 }), weight: 4 },
  { arbitrary: fc.stringMatching(/^[a-z]{1,8}$/), weight: 4 },
  { arbitrary: fc.constantFrom(...AWKWARD), weight: 2 },
  fc.constantFrom(...LONG).map(([piece, times]) => piece.repeat(times)),
);

const nested = (depth: number): unknown => (depth === 0 ? 1 : { deeper: nested(depth - 1) });
const wrong = fc.oneof(
  text,
  fc.jsonValue({ maxDepth: 2 }),
  fc.constantFrom(2 ** 31, -1, 0.5, 1e300, nested(40)),
);

/** Free-form JSON as it travels in an event: text, with the keys that mean something. */
const packed = fc
  .dictionary(
    fc.constantFrom(
      'tags',
      'addressed_to',
      'consciousness_state',
      'pattern_proposal',
      'phase',
      'markers',
      'event_type',
      'task_id',
      'context',
    ),
    fc.oneof(wrong, fc.record({ name: text, description: text, phase: fc.integer({ min: 0, max: 5 }) })),
    { maxKeys: 3 },
  )
  .map((value) => JSON.stringify(value));

/** `known` has real values by the name of their field, and under `*` for the keys of a map. */
export function nearMisses(root: object, known: Partial<Record<string, string[]>>): fc.Arbitrary<unknown> {
  const real = (field: string) =>
    known[field] ? fc.oneof({ arbitrary: fc.constantFrom(...known[field]), weight: 9 }, text) : text;

  const near = (schema: Schema, field: string): fc.Arbitrary<unknown> =>
    fc.oneof({ arbitrary: fitting(schema, field), weight: 14 }, wrong);

  function fitting(schema: Schema, field: string): fc.Arbitrary<unknown> {
    const {
      $ref,
      properties,
      additionalProperties: others,
      minimum = 0,
      maximum = Number.MAX_SAFE_INTEGER,
    } = schema;
    if ($ref) return fitting((root as Schema).$defs?.[$ref.split('/').at(-1) ?? ''] ?? {}, field);
    if ('const' in schema) return fc.constant(schema.const);
    if (schema.enum) return fc.constantFrom(...schema.enum);
    const choices = schema.anyOf ?? schema.oneOf;
    if (choices) return fc.oneof(...choices.map((choice) => fitting(choice, field)));
    if (properties) {
      const fields = Object.entries(properties).map(([name, one]) => {
        const value = near(one, name);
        return [
          name,
          schema.required?.includes(name) ? value : fc.oneof(fc.constant(undefined), value),
        ] as const;
      });
      return fc.record(Object.fromEntries(fields));
    }
    switch ([schema.type].flat()[0]) {
      case 'object':
        return fc.dictionary(real('*'), near(typeof others === 'object' ? others : {}, ''), { maxKeys: 3 });
      case 'array':
        return fc.array(near(schema.items ?? {}, field), { maxLength: 3 });
      case 'string':
        return schema.contentMediaType ? packed : real(field);
      case 'integer':
      case 'number':
        return fc.constantFrom(minimum, minimum + 1, maximum);
      case 'boolean':
        return fc.boolean();
      default:
        return wrong;
    }
  }
  return fitting(root, '');
}
