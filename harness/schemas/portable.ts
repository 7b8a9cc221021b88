// A provider refuses the whole request over one tool's schema. So it is shown a form that all of them take,
// which may admit more than the tool does: a call is still judged by the tool's own schema.
import { canonical, isJsonObject } from '../../guardrails/json.ts';
import { admits, follow, keyOf, listOf, propertiesOf, shapesOf } from '../../guardrails/normalize/shapes.ts';
import type { Json, JsonObject } from '../../guardrails/types.ts';
import type { Aliases } from './aliases.ts';
import { withNote, withPortableKeywords } from './keywords.ts';
import { mapSubschemas, subschemasOf } from './soundness.ts';

/** OpenAI takes none of these at the top, and Anthropic none of the first three. */
const NOT_AT_TOP = new Set(['anyOf', 'oneOf', 'allOf', 'not', 'enum', 'const']);
const MOVED_TO = '#/$defs/arguments';

export function portableSchema(schema: JsonObject, aliases: Aliases): JsonObject {
  const translate = (node: JsonObject): JsonObject =>
    withAliases(mapSubschemas(withPortableKeywords(node), translate), aliases);
  const root = translate(asOneObject(schema));
  const link = (node: JsonObject): JsonObject =>
    withPlainReference(mapSubschemas(withoutRequiredLoops(node, root), link), root);
  return link(root);
}

/** The fields of every alternative side by side. The alternatives themselves move to `$defs`. */
function asOneObject(schema: JsonObject): JsonObject {
  const { $ref, ...rest } = schema;
  const moved = Object.entries(rest).filter(([keyword]) => NOT_AT_TOP.has(keyword));
  if (moved.length === 0 && $ref === undefined) return { ...schema, properties: propertiesOf(schema) };

  const shapes = shapesOf(schema, schema).filter((shape) => admits(shape, {}));
  const kept = Object.entries({ ...(shapes.length === 1 && shapes[0]), ...rest });
  const object: JsonObject = {
    ...Object.fromEntries(kept.filter(([keyword]) => !NOT_AT_TOP.has(keyword))),
    properties: { ...propertiesOf(schema), ...fieldsOf(shapes) },
    required: [...new Set(listOf(shapes[0]?.required))].filter((name) =>
      shapes.every(({ required }) => listOf(required).includes(name)),
    ),
  };
  if (moved.length === 0) return object;
  return {
    ...object,
    description: withNote(object, `The arguments must also fit ${MOVED_TO}.`),
    $defs: { ...(isJsonObject(schema.$defs) && schema.$defs), arguments: Object.fromEntries(moved) },
  };
}

function fieldsOf(shapes: JsonObject[]): JsonObject {
  const fields = shapes.flatMap((shape) => Object.entries(propertiesOf(shape)));
  const byName = [...Map.groupBy(fields, ([name]) => name)].map(([name, group]): [string, Json] => {
    const forms = [...new Map(group.map(([, field]) => [canonical(field), field])).values()];
    return [name, forms.length > 1 ? { anyOf: forms } : (forms[0] ?? {})];
  });
  return Object.fromEntries(byName);
}

/** Renames the properties. Gemini also wants each required name once, and among the properties. */
function withAliases(node: JsonObject, aliases: Aliases): JsonObject {
  const renamed = { ...node };
  if (typeof node.$ref === 'string') renamed.$ref = redirected(node.$ref, aliases);
  const required = [...new Set(listOf(node.required))].filter((name) => typeof name === 'string');
  if (node.required) renamed.required = required.map((name) => aliases.get(name) ?? name);
  if (!node.properties && required.length === 0) return renamed;

  const declared = new Map(Object.entries(propertiesOf(node)));
  const fields = [...new Set([...declared.keys(), ...required])].map((name): [string, Json] => {
    const given = declared.get(name);
    const field = isJsonObject(given) ? given : given === false ? { not: {} } : {};
    const alias = aliases.get(name);
    if (alias === undefined) return [name, field];
    return [alias, { ...field, description: withNote(field, `Stands for ${JSON.stringify(name)}.`) }];
  });
  return { ...renamed, properties: Object.fromEntries(fields) };
}

/** A reference to where the translation has moved its target. */
function redirected(reference: string, aliases: Aliases): string {
  const steps = reference.replaceAll(/\/items(?=\/\d+(\/|$))/g, '/prefixItems').split('/');
  const path = steps
    .map((step, index) => (steps[index - 1] === 'properties' && aliases.get(keyOf(step))) || step)
    .join('/');
  return steps[0] === '#' && NOT_AT_TOP.has(steps[1] ?? '') ? MOVED_TO + path.slice(1) : path;
}

/** Gemini takes no keyword beside a `$ref`. A reference that is no path within the schema is left out. */
function withPlainReference(node: JsonObject, root: JsonObject): JsonObject {
  const { $ref, ...rest } = node;
  if (typeof $ref !== 'string' || !isJsonObject(follow($ref, root))) return rest;
  return Object.keys(rest).length === 0 ? node : { anyOf: [{ $ref }], ...rest };
}

/** Gemini refuses a loop of references in which every property is required. */
function withoutRequiredLoops(node: JsonObject, root: JsonObject): JsonObject {
  if (!Array.isArray(node.required)) return node;
  const fieldOf = (schema: JsonObject, name: Json): Json | undefined =>
    typeof name === 'string' ? propertiesOf(schema)[name] : undefined;

  function leadsBack(start: Json | undefined): boolean {
    const reached = new Set([start]);
    for (const schema of reached) {
      if (!isJsonObject(schema)) continue;
      const { $ref, anyOf = [], oneOf = [], allOf = [], minItems, items, required } = schema;
      if (typeof $ref === 'string') reached.add(follow($ref, root));
      if (minItems) reached.add(items);
      for (const next of subschemasOf({ anyOf, oneOf, allOf })) reached.add(next);
      for (const name of listOf(required)) reached.add(fieldOf(schema, name));
    }
    return reached.has(node);
  }
  return { ...node, required: node.required.filter((name) => !leadsBack(fieldOf(node, name))) };
}
