import { messageOf } from '../errors.ts';
import { isJsonObject } from '../json.ts';
import type { Json, JsonObject } from '../types.ts';
import { parseArguments } from './arguments.ts';
import { resolveName } from './names.ts';
import { type JsonReply, readJsonReply, withoutThinking } from './reply.ts';

/**
 * One thing that a model asked for. A `call` has `tool` and `args`, an `answer` has `text`, and what
 * could not be read is `invalid`, with a `problem` to send back. Other actions keep their own fields.
 */
export interface Action {
  action: string;
  tool?: string;
  args?: JsonObject;
  text?: string;
  problem?: string;
  [field: string]: unknown;
}

/** A tool's call, or with `control` any other action and its fields. */
export interface WrittenAction {
  name: string;
  args: unknown;
  control?: true;
}

const LIMITS = { argumentBytes: 1024 * 1024, argumentDepth: 64 };
const CONTROL_ACTIONS = [
  'think',
  'reflect',
  'plan',
  'answer',
  'ask_user',
  'retrieve',
  'find_tools',
  'read_evidence',
];
const NAME_KEYS = ['tool', 'name', 'tool_name', 'function'];
const ARGUMENT_KEYS = ['args', 'arguments', 'parameters', 'params', 'input'];
const CALL_KEYS = new Set([...NAME_KEYS, ...ARGUMENT_KEYS, 'action', 'id', 'type']);
const PROTOCOL_KEY = /\b(?:action|tool|args|arguments)["']?\s*:/;
const FIRST_NAME = /\b(?:action|tool|name)["']?\s*:\s*["']([^"']{1,128})["']/;
const NOT_AN_ACTION =
  'An action needs an "action" field, and a call is {"action":"call","tool":…,"args":{…}}.';

/**
 * Turns a model's reply into its actions, in order: from an object, an array, or text that is bare,
 * fenced or in `<tool_call>` tags. It never throws and drops nothing. Prose is one `answer`, even if it
 * quotes a call, and what cannot be read is `invalid`.
 *
 * @example
 * normalizeActions('[{"action":"think","goal":"Find the fault"},{"action":"call","tool":"diagnose"}]');
 * // [{ action: 'think', goal: 'Find the fault' }, { action: 'call', tool: 'diagnose', args: {} }]
 */
export function normalizeActions(input: unknown): Action[] {
  if (input === undefined || input === null) return [];
  try {
    if (typeof input !== 'string') return itemsOf(input).map((item) => toAction(item, false));
    const text = withoutThinking(input);
    if (text === '' || text === '[]') return [];
    const reply = readProtocol(text);
    if (!reply) return [{ action: 'answer', text }];
    if (reply.problem) return [invalid(unreadable(reply.problem), input)];
    return itemsOf(reply.values).map((item) => toAction(item, reply.isTagged));
  } catch (error) {
    return [invalid(unreadable(messageOf(error)), input)];
  }
}

/** The actions of a reply under `protocol: 'json'`, or `undefined` if it is an answer in prose. */
export function readActions(text: string): WrittenAction[] | { problem: string } | undefined {
  const reply = readProtocol(withoutThinking(text));
  if (!reply) return undefined;
  if (reply.problem) return { problem: unreadable(reply.problem) };
  const actions = itemsOf(reply.values).map((item) => readAction(item, reply.isTagged));
  if (actions.every((action) => action !== undefined)) return actions;
  return {
    problem: `Item ${actions.indexOf(undefined) + 1} cannot be read, so nothing ran. ${NOT_AN_ACTION}`,
  };
}

/** Whether the whole reply is a call that was written out instead of made. A JSON answer is not. */
export function isCallAsText(text: string, isTool: (name: string) => boolean): boolean {
  const reply = readProtocol(withoutThinking(text));
  if (!reply) return false;
  if (reply.isTagged) return true;
  const isKnown = (name: string): boolean => resolveName(name, isTool) !== undefined;
  if (reply.problem) {
    const name = FIRST_NAME.exec(text)?.[1];
    return name !== undefined && PROTOCOL_KEY.test(text) && (name === 'call' || isKnown(name));
  }
  return itemsOf(reply.values).some((item) => {
    if (!isJsonObject(item)) return false;
    if (item.action === 'call') return firstOf(item, NAME_KEYS) !== undefined;
    const action = readAction(item, false);
    if (!action || !isKnown(action.name)) return false;
    // {"action":"refund","usd":5} may well be the answer that was asked for.
    return !action.control || isControlAction(action.name) || firstOf(item, ARGUMENT_KEYS) !== undefined;
  });
}

/** Whether this is one of the Planner's own actions. */
export function isControlAction(name: string): boolean {
  return CONTROL_ACTIONS.includes(name);
}

function readProtocol(text: string): JsonReply | undefined {
  const reply = readJsonReply(text);
  if (!reply || reply.isTagged || reply.isCutOff) return reply;
  if (reply.problem) return PROTOCOL_KEY.test(text) ? reply : undefined;
  const isAction = (item: unknown): boolean =>
    isJsonObject(item) && (typeof item.action === 'string' || readAction(item, false) !== undefined);
  return itemsOf(reply.values).some(isAction) ? reply : undefined;
}

/** The items in order, out of nested lists and out of `{ actions }` or `{ tool_calls }`. */
function itemsOf(value: unknown): unknown[] {
  if (Array.isArray(value)) return value.flatMap(itemsOf);
  if (!isJsonObject(value) || value.action !== undefined) return [value];
  const batch = value.actions ?? value.tool_calls;
  return Array.isArray(batch) && batch.length > 0 ? itemsOf(batch) : [value];
}

function readAction(item: unknown, isTagged: boolean): WrittenAction | undefined {
  if (!isJsonObject(item)) return undefined;
  const { action, ...fields } = item;
  if (typeof action === 'string' && action !== 'call') return { name: action, args: fields, control: true };

  const call = isJsonObject(item.function) ? item.function : item;
  const name = firstOf(call, NAME_KEYS);
  const args = firstOf(call, ARGUMENT_KEYS);
  if (typeof name !== 'string') return undefined;
  const isDeclared = isTagged || action === 'call';
  const hasOnlyCallKeys = Object.keys(call).every((key) => CALL_KEYS.has(key));
  if (args !== undefined) return isDeclared || hasOnlyCallKeys ? { name, args } : undefined;
  // Other fields may be arguments in the wrong place, and the call must not run without them.
  const isBare = Object.keys(call).length === (action === undefined ? 1 : 2);
  return isDeclared && isBare ? { name, args: {} } : undefined;
}

function firstOf(item: JsonObject, keys: string[]): Json | undefined {
  return keys.map((key) => item[key]).find((value) => value !== undefined);
}

function toAction(item: unknown, isTagged: boolean): Action {
  const written = readAction(item, isTagged);
  if (!written || !isJsonObject(item)) return invalid(NOT_AN_ACTION, item);
  if (written.control) return { ...item, action: written.name };
  const args = parseArguments(written.args, LIMITS);
  if (!args.ok) return invalid(args.problem, item);
  const others = item.action === 'call' ? item : {};
  return { ...others, action: 'call', tool: written.name, args: args.value };
}

function invalid(problem: string, raw: unknown): Action {
  return { action: 'invalid', problem, raw };
}

function unreadable(why: string): string {
  return `The reply cannot be read, so nothing ran: ${why}. Send it again as complete JSON.`;
}
