// Anthropic refuses a request in which any property has a name such as `$top` or `filter[id]`.
// The model is shown an alias, and the arguments get the real name back.
import { isJsonObject } from '../../guardrails/json.ts';
import { listOf, propertiesOf } from '../../guardrails/normalize/shapes.ts';
import type { JsonObject } from '../../guardrails/types.ts';
import { subschemasOf } from './soundness.ts';
import { mapValue } from './values.ts';

const LEGAL_NAME = /^[\w.-]{1,64}$/;
/** Leaves room for a number. */
const STEM_LENGTH = 58;

/** Real name to alias. An alias differs from every name in the schema. */
export type Aliases = ReadonlyMap<string, string>;

export function aliasesOf(schema: JsonObject): Aliases {
  const names = namesIn(schema);
  const taken = new Set(names);
  const aliases = new Map<string, string>();
  for (const name of new Set(names.filter((each) => !LEGAL_NAME.test(each)))) {
    const words = name
      .normalize('NFKD')
      .replaceAll(/\p{M}/gu, '')
      .match(/[a-z\d]+/gi) ?? ['field'];
    const stem = words.join('_').slice(0, STEM_LENGTH);
    let alias = stem;
    for (let number = 2; taken.has(alias); number++) alias = `${stem}_${number}`;
    taken.add(alias);
    aliases.set(name, alias);
  }
  return aliases;
}

/** Renames a key only where the schema has the real name, so that the keys of free-form data stay. */
export function withRealNames(value: JsonObject, schema: JsonObject, aliases: Aliases): JsonObject {
  if (aliases.size === 0) return value;
  const realNames = new Map([...aliases].map(([name, alias]) => [alias, name]));
  const renamed = mapValue(value, schema, {
    leaf: (leaf) => leaf,
    key(key, shapes, object) {
      const name = realNames.get(key);
      if (name === undefined || Object.hasOwn(object, name)) return key;
      return shapes.some((shape) => ownNames(shape).includes(name)) ? name : key;
    },
  });
  return isJsonObject(renamed) ? renamed : value;
}

function namesIn(node: JsonObject): string[] {
  return [...ownNames(node), ...subschemasOf(node).flatMap(namesIn)];
}

function ownNames(node: JsonObject): string[] {
  return [
    ...Object.keys(propertiesOf(node)),
    ...listOf(node.required).filter((name) => typeof name === 'string'),
  ];
}
