// An agent's `context` schema: its check at a start, and the types that it gives the agent's functions.
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { DetentError } from '../../guardrails/errors.ts';
import { cloneJson } from '../../guardrails/json.ts';
import type { Json } from '../../guardrails/types.ts';
import { describeFaults } from '../../guardrails/wording.ts';

/**
 * A schema that `defineAgent` has taken. The mark exists only as a type: it makes a bare schema choose the
 * overload that types the agent's functions.
 */
export type ContextSchema<Schema = StandardSchemaV1> = Schema & { readonly '~from': 'defineAgent' };

/** What the schema makes of a session's context. Without a schema, that is the context itself. */
export async function acceptContext(
  { name, context: schema }: { name: string; context?: StandardSchemaV1 },
  given: Json | undefined,
): Promise<unknown> {
  if (!schema) return given;
  const result = await schema['~standard'].validate(given === undefined ? given : cloneJson(given));
  if (!result.issues) return result.value;
  const fault = given === undefined ? 'needs a context, and was given none' : 'refuses this context';
  throw new DetentError('invalid_input', `Agent "${name}" ${fault}. ${describeFaults(result.issues)}.`);
}
