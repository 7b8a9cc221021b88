// From what the model wrote to a list of actions: each one frozen, the Planner's own, or invalid.
import { isControlAction, parseReply } from '../../guardrails/normalize/actions.ts';
import { parseArguments } from '../../guardrails/normalize/arguments.ts';
import { flattenThink } from '../../guardrails/reflect.ts';
import type { JsonObject } from '../../guardrails/types.ts';
import { clip } from '../../guardrails/wording.ts';
import { delegateOf } from '../../harness/agent/as-tool.ts';
import type { ModelReply } from '../../harness/models/call.ts';
import { textIn } from '../../harness/models/reply.ts';
import type { ControlName } from '../../harness/planner/controls.ts';
import type { Exposure, Target } from '../../harness/planner/exposure.ts';
import { aliasOf } from '../../harness/registry/alias.ts';
import type { Limits } from '../api/limits.ts';
import { callDigest, declaredTier } from '../calls/freeze.ts';
import type { FrozenCall } from '../journal/entries.ts';

export interface Written {
  name: string;
  args: unknown;
  cutOff?: true;
  /** Under `protocol: 'json'`, the name stood in `action`, where only a control's belongs. */
  isAction?: true;
}

/** `name` and `shown` are how the action appears in the history, which must stay valid whatever was written. */
export type Action = { id: string; name: string; shown: JsonObject } & (
  | { kind: 'call'; call: FrozenCall }
  | { kind: 'invalid'; call: FrozenCall; problem: string }
  | { kind: 'control'; control: Exclude<ControlName, 'retrieve'>; input: JsonObject }
);

/** A reply's actions, and its text: an answer or commentary. A `problem` spoils the whole reply. */
export type Reading = { written: Written[]; text: string; isAnswer: boolean } | { problem: string };

export function readReply(
  { parts, cutOff }: ModelReply,
  protocol: 'native' | 'json',
  exposure: Exposure,
): Reading {
  const text = textIn(parts);
  const calls = parts.filter((part) => part.type === 'call');
  if (calls.length > 0) return { written: calls, text, isAnswer: false };
  if (cutOff) return { problem: 'Your reply was cut off, and was not delivered. Write a shorter one.' };
  if (text.trim() === '') return { problem: 'Your reply was empty. Call a tool, or answer in text.' };

  const parsed = protocol === 'json' ? parseReply(text, { keepsDigits: true })?.actions : undefined;
  if (!parsed) return { written: [], text, isAnswer: true };
  const written: Written[] = [];
  let answer: JsonObject | undefined;
  for (const [index, action] of parsed.entries()) {
    if (action.kind === 'unreadable') {
      const which = action.raw === text ? '' : `Item ${index + 1} cannot be read, so nothing ran. `;
      return { problem: which + action.problem };
    }
    const { kind, name, args, raw } = action;
    if (kind === 'call') written.push({ name, args });
    else if (name === 'answer') answer = raw;
    else written.push({ name: isControlAction(name) ? exposure.nameOf(name) : name, args, isAction: true });
  }
  if (!answer && written.length === 0) {
    return { problem: 'Your reply held no action. Call a tool, or answer.' };
  }
  const said = answer?.text ?? answer?.answer ?? '';
  return {
    written,
    text: typeof said === 'string' ? said : JSON.stringify(said),
    isAnswer: answer !== undefined,
  };
}

export async function toAction(
  id: string,
  written: Written,
  exposure: Exposure,
  limits: Limits,
): Promise<Action> {
  const target = exposure.resolve(written.name);
  const parsed = written.cutOff
    ? { ok: false as const, problem: 'The arguments were cut off. Send the call again, shorter if need be.' }
    : parseArguments(written.args ?? null, { ...limits, keepsDigits: true });
  const shown = parsed.ok ? parsed.value : {};
  const name = target?.alias ?? aliasOf(clip(written.name, 100));
  const invalid = (problem: string): Action => ({
    id,
    name,
    shown,
    kind: 'invalid',
    problem,
    call: callOf(id, written, target, shown),
  });
  if (!target) return invalid(exposure.explainUnknown(written.name));
  if (written.isAction && 'registered' in target) {
    return invalid(`That is a tool. Call it with {"action":"call","tool":"${name}","args":{…}}.`);
  }
  if (!parsed.ok) return invalid(parsed.problem);

  const accepted = await target.schema.accept('control' in target ? asCard(target.control, shown) : shown);
  if (!accepted.ok) return invalid(accepted.problem);
  if ('control' in target && target.control !== 'retrieve') {
    return { id, name, shown, kind: 'control', control: target.control, input: accepted.input };
  }
  const { ok: _ok, ...frozen } = accepted;
  const call = { ...callOf(id, written, target, frozen.input), ...frozen };
  const digest = callDigest(call.tool, call);
  // Where a default is drawn afresh, only what the model wrote shows that two calls are the same.
  const asWritten =
    frozen.input === shown && !frozen.transformed ? digest : callDigest(call.tool, { input: shown });
  const origin =
    'registered' in target
      ? { fingerprint: target.registered.fingerprint, version: target.registered.tool.version }
      : { retrieval: true as const };
  return {
    id,
    name,
    shown,
    kind: 'call',
    call: { ...call, ...origin, digest, writtenDigest: asWritten === digest ? undefined : asWritten },
  };
}

/** A `think` may nest its fields, and an answer that has to be JSON often comes as an object. */
function asCard(control: ControlName, args: JsonObject): JsonObject {
  if (control === 'think') return flattenThink(args);
  const { answer } = args;
  return typeof answer === 'object' && answer !== null ? { ...args, answer: JSON.stringify(answer) } : args;
}

function callOf(id: string, written: Written, target: Target | undefined, input: JsonObject): FrozenCall {
  const inert = { id, input, readOnly: true, tier: 'low' } as const;
  if (!target) return { ...inert, tool: clip(written.name, 100), isUnknownTool: true };
  if ('control' in target) return { ...inert, tool: target.alias };
  const { name, tool } = target.registered;
  return {
    id,
    tool: name,
    input,
    readOnly: tool.readOnly === true,
    tier: declaredTier(tool),
    delegates: delegateOf(tool) && true,
  };
}
