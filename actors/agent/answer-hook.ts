// The `answer` hook. It rewrites the model's reply before Normalize reads it, so the journal, the history and
// the user all get the same text.
import { isJsonObject } from '../../guardrails/json.ts';
import { asRefusal, type HookDetails } from '../../harness/agent/hooks.ts';
import type { ModelReply, ModelResult, ReplyPart } from '../../harness/models/call.ts';
import { textIn } from '../../harness/models/reply.ts';
import type { ControlName } from '../../harness/planner/controls.ts';
import type { Exposure } from '../../harness/planner/exposure.ts';
import { textOf } from '../../harness/tools/evidence.ts';
import type { Limits } from '../api/limits.ts';
import { activeRun, agentOf } from '../runs/active-run.ts';
import { hookOfActive } from '../runs/hooks.ts';
import type { EffectContext } from '../runs/services.ts';
import { readReply, toAction, type Written } from './actions.ts';

type Kind = HookDetails['answer']['kind'];
type Pass = (text: string, kind: Kind) => Promise<string>;

export interface Filtered {
  result: ModelResult;
  /** Why the hook refused the answer or the question. A placeholder stands for it in the reply. */
  objection?: string;
  /** Why the reply cannot be read. Its text is left out, since no answer can be picked from it. */
  problem?: string;
  /** The hook gave no verdict, so nothing of the reply may be used. */
  fault?: string;
}

/** The controls that carry a text for the user, and its field. */
const CARRIERS: Partial<Record<ControlName, 'answer' | 'question'>> = {
  reflect: 'answer',
  plan: 'answer',
  ask_user: 'question',
};

const WITHHELD = '(withheld)';

export interface AnswerFilter {
  plan(result: ModelResult, exposure: Exposure): Promise<Filtered>;
  /** An explanation that does not pass is dropped, which leaves the facts to stand alone. */
  explanation(result: ModelResult): Promise<ModelResult>;
}

/** For an effect, before its first `await`. Nothing if the agent has no such hook. */
export function answerFilterOf(ctx: EffectContext): AnswerFilter | undefined {
  const hook = hookOfActive(ctx, 'answer', ctx.controller.signal);
  if (!hook) return undefined;
  const { protocol = 'native' } = agentOf(ctx).definition;
  const run = activeRun(ctx);
  // A late result may have corrected the receipt while the model wrote.
  const pass: Pass = async (text, kind) => {
    const { receipt } = ctx.latestState().control.view.runs.get(run.id) ?? run;
    return text.trim() === '' ? text : hook(text, { kind, receipt });
  };
  return {
    plan: (result, exposure) =>
      filterReply(result, pass, { protocol, exposure, limits: ctx.services.limits }).catch(
        (error: unknown) => ({ result, fault: asRefusal(error).message }),
      ),
    async explanation(result) {
      if (!result.ok) return result;
      const given = textIn(result.reply.parts.filter((part) => part.type !== 'call'));
      const text = await pass(given, 'guarded').catch(() => '');
      return text === given ? result : { ...result, reply: rewritten(result.reply, text, []) };
    },
  };
}

async function filterReply(
  result: ModelResult,
  strictPass: Pass,
  { protocol, exposure, limits }: { protocol: 'native' | 'json'; exposure: Exposure; limits: Limits },
): Promise<Filtered> {
  if (!result.ok) return { result };
  const { reply } = result;
  const reading = readReply(reply, protocol, exposure);
  if ('problem' in reading) {
    return { result: { ...result, reply: rewritten(reply, '', []) }, problem: reading.problem };
  }

  let objection: string | undefined;
  const pass: Pass = (text, kind) =>
    strictPass(text, kind).catch((error: unknown) => {
      const { isFault, message } = asRefusal(error);
      if (isFault) throw error;
      if (kind === 'commentary') return '';
      objection = message;
      return WITHHELD;
    });
  const text = await pass(reading.text, reading.isAnswer ? 'answer' : 'commentary');
  const written: Written[] = [];
  for (const action of reading.written) written.push(await filterAction(action, pass, exposure, limits));
  const isSame = text === reading.text && written.every((action, at) => action === reading.written[at]);
  if (isSame && !objection) return { result };

  const calls = reply.parts.filter((part) => part.type === 'call');
  if (protocol === 'json' && calls.length === 0) {
    const actions = [...written.map(asJsonAction), ...(reading.isAnswer ? [{ action: 'answer', text }] : [])];
    return { result: { ...result, reply: rewritten(reply, JSON.stringify(actions), []) }, objection };
  }
  const parts = calls.map(({ providerOptions: _signature, ...call }, at) => {
    const args = written[at]?.args;
    return { ...call, args: typeof args === 'string' ? args : JSON.stringify(args) };
  });
  return { result: { ...result, reply: rewritten(reply, text, parts) }, objection };
}

/** Gives the same object unless the hook changed the text that the action carries. */
async function filterAction(
  written: Written,
  pass: Pass,
  exposure: Exposure,
  limits: Limits,
): Promise<Written> {
  const target = exposure.resolve(written.name);
  const field = target && 'control' in target ? CARRIERS[target.control] : undefined;
  if (!field) return written;
  // The text as Normalize will read it. The arguments of an invalid action are stored too.
  const action = await toAction('', written, exposure, limits);
  const args = action.kind === 'control' ? action.input : action.shown;
  const given = textOf(args[field] ?? undefined);
  const text = await pass(given, field);
  return text === given ? written : { ...written, args: { ...args, [field]: text } };
}

function asJsonAction({ name, args, isAction }: Written): object {
  return isAction && isJsonObject(args) ? { ...args, action: name } : { action: 'call', tool: name, args };
}

/** The reasoning is left out: it may hold a draft of the text, and its signature is over another reply. */
function rewritten({ cutOff, origin }: ModelReply, text: string, calls: ReplyPart[]): ModelReply {
  return { cutOff, origin: { model: origin.model }, parts: [{ type: 'text', text }, ...calls] };
}
