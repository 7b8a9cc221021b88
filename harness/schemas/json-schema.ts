import { dereference, type OutputUnit, type SchemaDraft, validate } from '@cfworker/json-schema';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { isJsonObject, jsonCopy } from '../../guardrails/json.ts';
import {
  itemSchema,
  memberSchema,
  propertiesOf,
  shapesOf,
  soleShape,
} from '../../guardrails/normalize/shapes.ts';
import type { Json, JsonObject } from '../../guardrails/types.ts';
import { describeFaults, type Fault } from '../../guardrails/wording.ts';
import { isStandardSchema } from './libraries.ts';
import { hasLongNumber, mapLargeIntegers } from './native.ts';
import { broken, unicodePattern, walkSchema } from './soundness.ts';
import type { Validation, Validator } from './types.ts';

type Check = (value: Json, node: JsonObject) => OutputUnit[];

/** What `z.toJSONSchema` returns has a `~standard` too, but is JSON Schema. */
export function isOfALibrary(value: unknown): value is StandardSchemaV1 {
  return isStandardSchema(value) && !('$schema' in value);
}

/** JSON Schema ignores the keywords that it does not know, so each of these would let any arguments pass. */
function refuseLookalike(input: Record<string, unknown>): void {
  if ('_def' in input || ('~standard' in input && !('$schema' in input))) {
    throw new Error(
      'The schema is from another library, or zod before 4. Use a Standard Schema or JSON Schema.',
    );
  }
  const members = [
    ...Object.values(input),
    ...(isJsonObject(input.properties) ? Object.values(input.properties) : []),
  ];
  if (members.some((member) => isOfALibrary(member) || (isJsonObject(member) && '_def' in member)))
    throw new Error("The schema is a list of fields. Wrap it in z.object(), or your library's like.");
  const isAnchored = ['type', 'properties', '$ref', '$schema', 'allOf', 'anyOf', 'oneOf'].some(
    (key) => key in input,
  );
  if (!isAnchored && Object.values(input).some(isJsonObject)) {
    throw new Error(
      'The schema says nothing of its arguments. Write it as { type: "object", properties: {…} }.',
    );
  }
}

export function fromJsonSchema(input: Record<string, unknown>): Validator {
  const json = jsonCopy(input);
  refuseLookalike(input);
  if (!isJsonObject(json)) throw new Error('The schema must be a JSON Schema object, with no cycles.');

  // The validator marks the schema that it is given, and patterns may be respelled for it.
  const root = structuredClone(json);
  const references = new Map<JsonObject, string>();
  let hasDefaults = false;
  walkSchema(root, '#', (node, path) => {
    respellPatterns(node, path);
    if (node.$ref !== undefined) references.set(node, path);
    hasDefaults ||= node.default !== undefined;
  });

  // Indexing is the costly part, and most tools of a large agent are never called.
  let lookup = references.size > 0 ? indexReferences(root, references) : undefined;
  const draft = draftOf(root);
  // Bounds are checked on the nearest double, which is all that the schema's own numbers are.
  const check: Check = (value, node) =>
    validate(
      node === root && hasLongNumber(value) ? mapLargeIntegers(value, root, Number) : value,
      node,
      draft,
      (lookup ??= dereference(root)),
      false,
    ).errors;

  async function accept(value: JsonObject): Promise<Validation> {
    const errors = check(value, root);
    if (errors.length > 0) return { ok: false, problem: describeFaults(faultsOf(errors)) };
    const filled = hasDefaults ? withDefaults(value, root, { root, check }) : undefined;
    // Defaults that are sound one by one can still break a rule of the whole, such as oneOf.
    const accepted = isJsonObject(filled) && check(filled, root).length === 0 ? filled : value;
    const output = hasLongNumber(accepted) ? mapLargeIntegers(accepted, root, BigInt) : accepted;
    return { ok: true, input: accepted, output };
  }
  return { json, validate: accept };
}

function draftOf({ $schema }: JsonObject): SchemaDraft {
  const dialect = typeof $schema === 'string' ? $schema : '';
  if (dialect.includes('draft-04')) return '4';
  return /draft-0[67]/.test(dialect) ? '7' : '2020-12';
}

function respellPatterns(node: JsonObject, path: string): void {
  if (node.pattern !== undefined) node.pattern = unicodePattern(node.pattern, path);
  if (!isJsonObject(node.patternProperties)) return;
  node.patternProperties = Object.fromEntries(
    Object.entries(node.patternProperties).map(([pattern, child]) => [unicodePattern(pattern, path), child]),
  );
}

function indexReferences(
  root: JsonObject,
  references: Map<JsonObject, string>,
): ReturnType<typeof dereference> {
  const lookup = dereference(root);
  for (const [{ $ref, __absolute_ref__: target }, path] of references) {
    if (typeof target !== 'string' || lookup[target] === undefined) {
      throw broken(path, `the $ref ${JSON.stringify($ref)} points to nothing in this schema`);
    }
  }
  return lookup;
}

/** The validator also reports every parent of a fault, which tells a model nothing. */
function faultsOf(errors: OutputUnit[]): Fault[] {
  const causes = errors.filter((error, index) => {
    const next = errors[index + 1];
    const isParent =
      next?.instanceLocation.startsWith(`${error.instanceLocation}/`) &&
      /properties|items/i.test(error.keyword);
    return !isParent && error.keyword !== '$ref' && error.keyword !== 'allOf';
  });
  return causes.map(({ instanceLocation, keyword, error }) => ({
    path: instanceLocation.split('/').slice(1).map(decodeURI),
    message: keyword === 'false' ? 'Not allowed here' : error.replace(/^Instance /, '').replace(/\.$/, ''),
  }));
}

function withDefaults(value: Json, node: Json | undefined, schema: { root: JsonObject; check: Check }): Json {
  if (typeof value !== 'object' || value === null || node === undefined) return value;
  const shape = soleShape(shapesOf(node, schema.root), value);
  if (!shape) return value;
  if (Array.isArray(value))
    return value.map((item, index) => withDefaults(item, itemSchema(shape, index), schema));

  const members = Object.entries(value).map(([key, member]): [string, Json] => {
    return [key, withDefaults(member, memberSchema(shape, key), schema)];
  });
  for (const [key, field] of Object.entries(propertiesOf(shape))) {
    if (Object.hasOwn(value, key) || !isJsonObject(field)) continue;
    const fallback = (field.$ref === undefined ? field : shapesOf(field, schema.root)[0])?.default;
    if (fallback !== undefined && schema.check(fallback, field).length === 0) {
      members.push([key, structuredClone(fallback)]);
    }
  }
  return Object.fromEntries(members);
}
