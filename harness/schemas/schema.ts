import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../guardrails/errors.ts';
import { canonical, cloneJson } from '../../guardrails/json.ts';
import { coerce } from '../../guardrails/normalize/coerce.ts';
import { admits, shapesOf } from '../../guardrails/normalize/shapes.ts';
import type { Json, JsonObject } from '../../guardrails/types.ts';
import { clip, describeFaults } from '../../guardrails/wording.ts';
import { type Aliases, aliasesOf, withRealNames } from './aliases.ts';
import { fromJsonSchema, isOfALibrary } from './json-schema.ts';
import { hasLongNumber, overflowFaults, roundingFaults, withoutMarks } from './native.ts';
import { portableSchema } from './portable.ts';
import { fromStandard } from './standard.ts';
import type { Refusal, Validation } from './types.ts';
import { unknownKeysIn } from './unknown-keys.ts';
import type { ToolSchema } from '../tools/tool.ts';
import { within } from '../tools/within.ts';

/** A call's arguments, fixed once. A transform that reads the clock or a database cannot change them later. */
export interface Frozen {
  /** With their defaults: what a person sees, and may edit. */
  input: JsonObject;
  /** What the schema's transforms made of them, as JSON, if that differs. */
  transformed?: Json;
  /** JSON cannot hold that value, as with a Date. It is made again for each use, and must come out the same. */
  isRemade?: true;
}

export interface Schema {
  /** A tool's fingerprint is a hash of this, so it must stay the same from release to release. */
  json: JsonObject;
  /** What a model is shown: as it is in a prompt, and translated for a provider's list of tools. */
  shown: (where: 'prompt' | 'provider') => JsonObject;
  /** Never throws. */
  accept: (value: JsonObject) => Promise<({ ok: true } & Frozen) | Refusal>;
  /** As `accept`, for a person's edit of `original`. It also refuses a key that the schema does not know. */
  acceptEdit: (value: JsonObject, original: JsonObject) => ReturnType<Schema['accept']>;
  /** Gives what the tool's own functions get, as a fresh copy each time. */
  parse: (frozen: Frozen) => Promise<unknown>;
}

/** A schema can hold the user's own code, and the session waits while that runs. */
const VALIDATION_WAIT_MS = 5000;

/** One interface for Standard Schema and JSON Schema. Throws, with the reason, if the schema is broken. */
export function compileSchema(source: ToolSchema): Schema {
  const isPlain = !isOfALibrary(source);
  const validator = isPlain ? fromJsonSchema(source) : fromStandard(source);
  const { $schema: _dialect, ...json } = validator.json;
  if (!shapesOf(json, json).some((shape) => admits(shape, {}))) {
    throw new Error('The schema must describe an object, since arguments are named. Wrap it in one.');
  }
  const { $schema: _same, ...marked } = validator.marked ?? json;
  const validate = (value: JsonObject): Promise<Validation> =>
    within(VALIDATION_WAIT_MS, () => validator.validate(value));

  // Made at first use, since most tools of a large agent are never shown.
  let aliases: Aliases | undefined;
  let portable: JsonObject | undefined;
  const renamed = (value: JsonObject): JsonObject =>
    withRealNames(value, marked, (aliases ??= aliasesOf(marked)));
  const repaired = (value: JsonObject): JsonObject => renamed(coerce(value, marked));

  const accept: Schema['accept'] = async (written) => {
    try {
      const value = renamed(written);
      const faults = hasLongNumber(value)
        ? [...roundingFaults(value, marked), ...overflowFaults(value, marked, isPlain)]
        : [];
      if (faults.length > 0) return { ok: false, problem: describeFaults(faults) };
      const asWritten = await validate(value);
      const valid = asWritten.ok ? asWritten : await validate(repaired(value));
      return valid.ok ? { ok: true, ...freeze(valid.input, valid.output) } : valid;
    } catch (error) {
      return { ok: false, problem: `The schema threw on these arguments: ${clip(messageOf(error), 200)}` };
    }
  };

  return {
    json: { ...json, type: 'object' },
    accept,

    shown(where) {
      const object = { ...marked, type: 'object' };
      if (where === 'prompt') return withoutMarks(object);
      return (portable ??= portableSchema(object, (aliases ??= aliasesOf(marked))));
    },

    async acceptEdit(value, original) {
      const faults = unknownKeysIn(repaired(value), original, marked);
      return faults.length > 0 ? { ok: false, problem: describeFaults(faults) } : accept(value);
    },

    async parse({ input, transformed = input, isRemade }) {
      if (!isRemade) return cloneJson(transformed);
      const again = await validate(input);
      if (!again.ok) throw new Error(`The input no longer fits the tool's schema: ${again.problem}`);
      if (canonical(asJson(again.output)) === canonical(transformed)) return again.output;
      throw new Error(
        "The tool's schema no longer makes the same of this input as when the call was frozen.",
      );
    },
  };
}

function freeze(input: JsonObject, output: unknown): Frozen {
  if (isDeepStrictEqual(input, output)) return { input };
  const transformed = asJson(output);
  return isDeepStrictEqual(transformed, output)
    ? { input, transformed }
    : { input, transformed, isRemade: true };
}

/** Keeps the content of what `JSON.stringify` would refuse or leave empty. */
function asJson(output: unknown): Json {
  const text = JSON.stringify(output, (_key, value: unknown) => {
    if (typeof value === 'bigint' || value instanceof RegExp) return String(value);
    return value instanceof Map || value instanceof Set ? [...value] : value;
  });
  return JSON.parse(text ?? 'null') as Json;
}
