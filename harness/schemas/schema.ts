import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { messageOf } from '../../guardrails/errors.ts';
import { canonical, cloneJson } from '../../guardrails/json.ts';
import { coerce } from '../../guardrails/normalize/coerce.ts';
import { admits, shapesOf } from '../../guardrails/normalize/shapes.ts';
import type { Json, JsonObject } from '../../guardrails/types.ts';
import { clip, describeFaults } from '../../guardrails/wording.ts';
import { fromJsonSchema } from './json-schema.ts';
import type { Refusal, Validation } from './types.ts';
import { unknownKeysIn } from './unknown-keys.ts';
import { fromZod } from './zod.ts';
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
  /** What a provider is shown. */
  json: JsonObject;
  /** Never throws. */
  accept: (value: JsonObject) => Promise<({ ok: true } & Frozen) | Refusal>;
  /** As `accept`, for a person's edit of `original`. It also refuses a key that the schema does not know. */
  acceptEdit: (value: JsonObject, original: JsonObject) => ReturnType<Schema['accept']>;
  /** Gives what the tool's own functions get, as a fresh copy each time. */
  parse: (frozen: Frozen) => Promise<unknown>;
}

/** A schema can hold the user's own code, and the session waits while that runs. */
const VALIDATION_WAIT_MS = 5000;

/** One face for zod and JSON Schema. Throws, with the reason, if the schema is broken. */
export function compileSchema(source: ToolSchema): Schema {
  const validator = source instanceof z.ZodType ? fromZod(source) : fromJsonSchema(source);
  const { $schema: _dialect, ...json } = validator.json;
  if (!shapesOf(json, json).some((shape) => admits(shape, {}))) {
    throw new Error('The schema must describe an object, since arguments are named. Wrap it in one.');
  }
  const validate = (value: JsonObject): Promise<Validation> =>
    within(VALIDATION_WAIT_MS, () => validator.validate(value));

  const accept: Schema['accept'] = async (value) => {
    try {
      const asWritten = await validate(value);
      const valid = asWritten.ok ? asWritten : await validate(coerce(value, json));
      return valid.ok ? { ok: true, ...freeze(valid.input, valid.output) } : valid;
    } catch (error) {
      return { ok: false, problem: `The schema threw on these arguments: ${clip(messageOf(error), 200)}` };
    }
  };

  return {
    json: { ...json, type: 'object' },
    accept,

    async acceptEdit(value, original) {
      const faults = unknownKeysIn(coerce(value, json), original, json);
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
