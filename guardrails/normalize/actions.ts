import { messageOf } from '../errors.ts';
import { isJsonObject } from '../json.ts';
import type { Json, JsonObject } from '../types.ts';
import { parseArguments } from './arguments.ts';
import { resolveName } from './names.ts';
import type { ReadOptions } from './reader.ts';
import { readJsonReply, withoutThinking } from './reply.ts';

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

/** One item of a reply. A `control` is any action but a call, and `raw` is the item as it was written. */
export type ParsedAction =
  | { kind: 'call' | 'control'; name: string; args: unknown; raw: JsonObject }
  | { kind: 'unreadable'; problem: string; raw: unknown };

/** A reply's actions, in order. `isTagged` says that they stood in `<tool_call>` tags. */
export interface ParsedReply {
  actions: ParsedAction[];
  isTagged: boolean;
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
    const reply = parseReply(input);
    if (reply) return reply.actions.map(toAction);
    const text = typeof input === 'string' ? withoutThinking(input) : '';
    return text === '' || text === '[]' ? [] : [{ action: 'answer', text }];
  } catch (error) {
    return [toAction(unreadableReply(messageOf(error), input))];
  }
}

/** The parser of replies, for the runtime and for `normalizeActions`. Prose gives `undefined`. */
export function parseReply(input: unknown, options: ReadOptions = {}): ParsedReply | undefined {
  const reply =
    typeof input === 'string'
      ? readJsonReply(withoutThinking(input), options)
      : { values: [input], isTagged: false };
  if (!reply) return undefined;
  const { isTagged } = reply;
  if ('problem' in reply && reply.problem) {
    const isMeantAsActions = isTagged || reply.isCutOff || PROTOCOL_KEY.test(withoutThinking(String(input)));
    return isMeantAsActions ? { actions: [unreadableReply(reply.problem, input)], isTagged } : undefined;
  }
  const actions = itemsOf(reply.values).map(
    (raw): ParsedAction => readAction(raw, isTagged) ?? { kind: 'unreadable', problem: NOT_AN_ACTION, raw },
  );
  const isAction = ({ kind, raw }: ParsedAction): boolean =>
    kind !== 'unreadable' || (isJsonObject(raw) && raw.action === 'call');
  return typeof input !== 'string' || isTagged || actions.some(isAction) ? { actions, isTagged } : undefined;
}

/** Whether the whole reply is a call that was written out instead of made. A JSON answer is not. */
export function isCallAsText(text: string, isTool: (name: string) => boolean): boolean {
  const reply = parseReply(text, { keepsDigits: true });
  if (!reply) return false;
  if (reply.isTagged) return true;
  const isKnown = (name: string): boolean => resolveName(name, isTool) !== undefined;
  return reply.actions.some((action) => {
    const { raw } = action;
    if (raw === text) {
      const name = FIRST_NAME.exec(text)?.[1];
      return name !== undefined && PROTOCOL_KEY.test(text) && (name === 'call' || isKnown(name));
    }
    if (!isJsonObject(raw)) return false;
    if (raw.action === 'call') return firstOf(raw, NAME_KEYS) !== undefined;
    if (action.kind === 'unreadable' || !isKnown(action.name)) return false;
    // {"action":"refund","usd":5} may well be the answer that was asked for.
    return (
      action.kind === 'call' || isControlAction(action.name) || firstOf(raw, ARGUMENT_KEYS) !== undefined
    );
  });
}

/** Whether this is one of the Planner's own actions. */
export function isControlAction(name: string): boolean {
  return CONTROL_ACTIONS.includes(name);
}

/** The items in order, out of nested lists and out of `{ actions }` or `{ tool_calls }`. */
function itemsOf(value: unknown): unknown[] {
  if (Array.isArray(value)) return value.flatMap(itemsOf);
  if (!isJsonObject(value) || value.action !== undefined) return [value];
  const batch = value.actions ?? value.tool_calls;
  return Array.isArray(batch) && batch.length > 0 ? itemsOf(batch) : [value];
}

function readAction(item: unknown, isTagged: boolean): ParsedAction | undefined {
  if (!isJsonObject(item)) return undefined;
  const { action, ...fields } = item;
  if (typeof action === 'string' && action !== 'call')
    return { kind: 'control', name: action, args: fields, raw: item };

  const call = isJsonObject(item.function) ? item.function : item;
  const name = firstOf(call, NAME_KEYS);
  const args = firstOf(call, ARGUMENT_KEYS);
  if (typeof name !== 'string') return undefined;
  const isDeclared = isTagged || action === 'call';
  const hasOnlyCallKeys = Object.keys(call).every((key) => CALL_KEYS.has(key));
  if (args !== undefined)
    return isDeclared || hasOnlyCallKeys ? { kind: 'call', name, args, raw: item } : undefined;
  // Other fields may be arguments in the wrong place, and the call must not run without them.
  const isBare = Object.keys(call).length === (action === undefined ? 1 : 2);
  return isDeclared && isBare ? { kind: 'call', name, args: {}, raw: item } : undefined;
}

function firstOf(item: JsonObject, keys: string[]): Json | undefined {
  return keys.map((key) => item[key]).find((value) => value !== undefined);
}

function toAction(parsed: ParsedAction): Action {
  if (parsed.kind === 'unreadable') return { action: 'invalid', problem: parsed.problem, raw: parsed.raw };
  const { kind, name, raw } = parsed;
  if (kind === 'control') return { ...raw, action: name };
  const args = parseArguments(parsed.args, LIMITS);
  if (!args.ok) return { action: 'invalid', problem: args.problem, raw };
  return { ...(raw.action === 'call' && raw), action: 'call', tool: name, args: args.value };
}

function unreadableReply(why: string, raw: unknown): ParsedAction {
  const problem = `The reply cannot be read, so nothing ran: ${why}. Send it again as complete JSON.`;
  return { kind: 'unreadable', problem, raw };
}
