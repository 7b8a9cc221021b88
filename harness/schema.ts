import { z } from 'zod';
import { messageOf } from '../guardrails/errors.ts';
import { coerce } from '../guardrails/normalize/coerce.ts';
import { admits, shapesOf } from '../guardrails/normalize/shapes.ts';
import type { JsonObject } from '../guardrails/types.ts';
import { clip } from '../guardrails/wording.ts';
import { fromJsonSchema } from './schemas/json-schema.ts';
import type { Acceptance, Schema } from './schemas/types.ts';
import { fromZod } from './schemas/zod.ts';
import type { ToolSchema } from './tool.ts';

export type { Schema };

/** One face for zod and JSON Schema. Throws, with the reason, if the schema is broken. */
export function compileSchema(input: ToolSchema): Schema {
  const strict = input instanceof z.ZodType ? fromZod(input) : fromJsonSchema(input);
  const { $schema: _dialect, ...json } = strict.json;
  if (!shapesOf(json, json).some((shape) => admits(shape, {}))) {
    throw new Error('The schema must describe an object, since arguments are named. Wrap it in one.');
  }

  async function accept(value: JsonObject): Promise<Acceptance> {
    try {
      const asWritten = await strict.accept(value);
      return asWritten.ok ? asWritten : await strict.accept(coerce(value, json));
    } catch (error) {
      return { ok: false, problem: `The schema threw on these arguments: ${clip(messageOf(error), 200)}` };
    }
  }
  return { json: { ...json, type: 'object' }, accept, parse: strict.parse };
}
