import {
  asSchema,
  type DataContent,
  type Schema,
  type Tool as AiSdkTool,
  type ToolResultOutput,
} from '@ai-sdk/provider-utils';
import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { DetentError, messageOf, ToolError } from '../../guardrails/errors.ts';
import { finalValue } from '../../guardrails/generators.ts';
import { isJsonObject } from '../../guardrails/json.ts';
import { MEDIA_TYPES } from '../files/file.ts';
import { givesJsonSchema, isStandardSchema } from '../schemas/libraries.ts';
import { checkTool, type Tool, type ToolContext, type ToolDefinition, type ToolSchema } from './tool.ts';

/** The part of an AI SDK tool that types its input. It is structural, so that any copy of `ai` fits. */
interface ToolLike {
  inputSchema: unknown;
  execute?: (input: never, options: never) => unknown;
}

type ContentPart = Extract<ToolResultOutput, { type: 'content' }>['value'][number];

type InputOf<Source extends ToolLike> = Parameters<NonNullable<Source['execute']>>[0];

/** What Detent needs to know of each tool, and the AI SDK has no field for. */
type Declarations<Tools extends Record<string, ToolLike>> = {
  [Name in keyof Tools]?: Partial<
    Omit<ToolDefinition<InputOf<Tools[Name]>, never>, 'name' | 'input' | 'execute'>
  >;
};

/**
 * Turns the AI SDK's tools into Detent's. A tool with nothing declared is `high`, and `needsApproval` is honoured.
 *
 * @example
 * const tools = fromAiSdk({ lookup, refund }, { lookup: { readOnly: true }, refund: { tier: 'mid' } });
 */
export function fromAiSdk<Tools extends Record<string, ToolLike>>(
  toolSet: Tools,
  declarations: Declarations<Tools> = {},
): Tool[] {
  if (!isJsonObject(toolSet) || typeof toolSet.execute === 'function') {
    throw new DetentError(
      'invalid_input',
      'fromAiSdk takes tools by name, as in fromAiSdk({ lookup, refund }).',
    );
  }
  const stranger = Object.keys(declarations).find((name) => !Object.hasOwn(toolSet, name));
  if (stranger !== undefined) throw refusal(stranger, 'it is declared, but is not in the tool set');

  return Object.entries(toolSet).map(([name, given]) => {
    const source = given as AiSdkTool;
    if (typeof source?.execute !== 'function')
      throw refusal(name, 'it has no execute, so Detent cannot run it');
    // The AI SDK would read this as a tool with no arguments.
    if (!source.inputSchema) throw refusal(name, 'it has no inputSchema, which AI SDK 4 called parameters');
    const declared: Partial<Tool> | undefined = declarations[name];
    const description = declared?.description ?? source.description ?? source.title ?? '';
    if (typeof description !== 'string')
      throw refusal(name, 'its description is a function. Declare one as text');
    const tool = {
      needsApproval: source.needsApproval,
      ...declared,
      name,
      description,
      input: inputOf(name, source),
      execute: (input: unknown, context: ToolContext) => execute(source, input, context),
    };
    checkTool(tool);
    return tool;
  });
}

function refusal(name: string, why: string): DetentError {
  return new DetentError('invalid_input', `fromAiSdk cannot take the tool "${name}": ${why}.`);
}

function inputOf(name: string, { inputSchema }: AiSdkTool): ToolSchema {
  // The AI SDK can also convert zod 3. For any other library, Detent's own error has the remedy.
  if (
    isStandardSchema(inputSchema) &&
    (givesJsonSchema(inputSchema) || inputSchema['~standard'].vendor !== 'zod')
  ) {
    return inputSchema as StandardSchemaV1 & Record<string, unknown>;
  }
  const { jsonSchema, validate } = asSchema(inputSchema);
  const json: unknown = jsonSchema;
  if (!isJsonObject(json) || typeof json.then === 'function') {
    throw refusal(name, 'its JSON Schema is a promise. Await it first');
  }
  return validate ? toStandard(json, validate) : json;
}

function toStandard(
  json: Record<string, unknown>,
  validate: NonNullable<Schema<unknown>['validate']>,
): { '~standard': StandardSchemaV1.Props & StandardJSONSchemaV1.Props } {
  return {
    '~standard': {
      version: 1,
      vendor: 'ai',
      jsonSchema: { input: () => json, output: () => json },
      async validate(value) {
        const result = await validate(value);
        return result.success ? { value: result.value } : { issues: [{ message: messageOf(result.error) }] };
      },
    },
  };
}

async function execute(source: AiSdkTool, input: unknown, call: ToolContext): Promise<unknown> {
  const { callId: toolCallId, signal } = call;
  const checked = source.contextSchema && (await asSchema(source.contextSchema).validate?.(call.context));
  // The error is left out, since it may quote the context, which the model must not see.
  if (checked && !checked.success) {
    throw new ToolError("The session's context does not fit the tool's contextSchema.", {
      cause: checked.error,
    });
  }
  const context = checked ? checked.value : call.context;
  const returned = source.execute?.(input, { toolCallId, abortSignal: signal, messages: [], context });
  const output = await finalValue(
    Symbol.asyncIterator in Object(returned) ? iterate(returned) : returned,
    signal,
  );
  if (!source.toModelOutput) return output;

  // A tool may use it to keep part of its result from the model.
  const shown = await source.toModelOutput({ toolCallId, input, output });
  if (shown.type === 'text' || shown.type === 'json') return shown.value;
  if (shown.type !== 'content') throw new Error(messageOf('value' in shown ? shown.value : shown.reason));
  return shown.value.map((part, index) => readPart(part, index + 1, call)).join('\n');
}

/** A file is attached, and named in the text. One that is only an address or a provider's id is left out. */
function readPart(part: ContentPart, position: number, { attach }: ToolContext): string {
  if (part.type === 'text') return part.text;
  const file = inlineFileOf(part);
  if (!file) return `(${part.type} left out)`;
  const { data, mediaType, filename: name = `file-${position}` } = file;
  const base64 = typeof data === 'string' ? data : Buffer.from(new Uint8Array(data)).toString('base64');
  attach({ name, mediaType, base64, show: MEDIA_TYPES.includes(mediaType) });
  return `[file: ${name}, ${mediaType}]`;
}

function inlineFileOf(
  part: ContentPart,
): { data: DataContent; mediaType: string; filename?: string } | undefined {
  if (part.type === 'file') return part.data.type === 'data' ? { ...part, data: part.data.data } : undefined;
  return 'data' in part ? part : undefined;
}

/** The AI SDK takes the last value of any async iterable, and not only of a generator. */
async function* iterate(values: AsyncIterable<unknown>): AsyncGenerator {
  yield* values;
}
