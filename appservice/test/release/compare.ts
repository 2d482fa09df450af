// Says what a program that was written against one JSON Schema would miss in another.

export interface Schema {
  $ref?: string;
  type?: string | string[];
  const?: unknown;
  enum?: unknown[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema | boolean;
  items?: Schema;
}

/** One thing that a program can use, such as a route's request. */
export interface Part {
  schema: Schema;
  /** The program sends it, so nothing more may be required. */
  isInput?: boolean;
  /** The program reads it, so what was always there must stay so. */
  isOutput?: boolean;
}

/** The parts by name. */
export type Parts = Record<string, Part>;

/** A copy of a document in which each `$ref` is replaced by what it names. The copy may have cycles. */
export function resolved<Document extends object>(source: Document): Document {
  const document = JSON.parse(JSON.stringify(source)) as Document;
  const seen = new Set<unknown>();
  const visit = (node: unknown): unknown => {
    if (typeof node !== 'object' || node === null || seen.has(node)) return node;
    const { $ref } = node as Schema;
    if (typeof $ref === 'string') {
      const steps = $ref.split('/').slice(1);
      return visit(steps.reduce<unknown>((at, step) => (at as Record<string, unknown>)[step], document));
    }
    seen.add(node);
    for (const [key, value] of Object.entries(node)) Object.assign(node, { [key]: visit(value) });
    return node;
  };
  return visit(document) as Document;
}

/** Splits unions and enums, so that each alternative has at most one type and one value. */
function alternatives(schema: Schema): Schema[] {
  const union = schema.anyOf ?? schema.oneOf;
  if (union) return union.flatMap(alternatives);
  if (schema.enum) return schema.enum.map((value) => ({ type: typeof value, const: value }));
  return Array.isArray(schema.type) ? schema.type.map((type) => ({ ...schema, type })) : [schema];
}

/** The field whose fixed value tells the objects of a union apart, as `type` does for frames. */
const tagOf = (schema: Schema) =>
  Object.entries(schema.properties ?? {}).find(
    ([name, field]) => field.const !== undefined && schema.required?.includes(name),
  );

function covers(now: Schema, old: Schema): boolean {
  if (now.const !== undefined) return now.const === old.const;
  if (old.type === 'integer' && now.type === 'number') return true;
  return now.type === undefined || now.type === old.type;
}

function compare(old: Schema, now: Schema, place: string, part: Part, outer: Schema[]): string[] {
  if (outer.includes(old)) return [];
  const inner = (a: Schema, b: Schema, at: string) => compare(a, b, at, part, [...outer, old]);

  const compareFields = (a: Schema, b: Schema, at: string): string[] => {
    const fields = Object.entries(a.properties ?? {}).flatMap(([name, field]) => {
      const counterpart = b.properties?.[name];
      if (!counterpart) return [`${at}: ${name} is gone`];
      const isLoosened = part.isOutput && a.required?.includes(name) && !b.required?.includes(name);
      return [
        ...(isLoosened ? [`${at}: ${name} may now be left out`] : []),
        ...inner(field, counterpart, `${at} > ${name}`),
      ];
    });
    const demanded = part.isInput ? (b.required ?? []).filter((name) => !a.required?.includes(name)) : [];
    const [values, valuesNow] = [a.additionalProperties, b.additionalProperties];
    return [
      ...fields,
      ...demanded.map((name) => `${at}: ${name} is now required`),
      ...(a.items ? inner(a.items, b.items ?? {}, `${at}[]`) : []),
      ...(typeof values === 'object' && typeof valuesNow === 'object'
        ? inner(values, valuesNow, `${at} > *`)
        : []),
    ];
  };

  const [olds, nows] = [alternatives(old), alternatives(now)];
  return olds.flatMap((one) => {
    const [tag, field] = (olds.length > 1 ? tagOf(one) : undefined) ?? [];
    const name = JSON.stringify(field?.const ?? one.const) as string | undefined;
    const hasTag = (other: Schema) =>
      tag === undefined ||
      alternatives(other.properties?.[tag] ?? {}).some((value) => value.const === field?.const);
    const [closest] = nows
      .filter((other) => covers(other, one) && hasTag(other))
      .map((other) => compareFields(one, other, tag === undefined ? place : `${place} ${String(name)}`))
      .sort((a, b) => a.length - b.length);
    return closest ?? [`${place}: ${name ?? `the type ${String(one.type ?? 'any')}`} is gone`];
  });
}

/** A sentence for each thing that a program could do with the old parts and cannot do with the new. */
export function losses(old: Parts, now: Parts): string[] {
  return Object.entries(old).flatMap(([name, part]) => {
    const counterpart = now[name];
    return counterpart ? compare(part.schema, counterpart.schema, name, part, []) : [`${name} is gone`];
  });
}
