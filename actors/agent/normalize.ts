import { isDroppedOnCaller } from '../../guardrails/goals.ts';
import { isCallAsText } from '../../guardrails/normalize/actions.ts';
import type { ModelReply, ReplyPart, TokenUsage } from '../../harness/models/call.ts';
import type { Part } from '../../harness/models/history.ts';
import { textIn } from '../../harness/models/reply.ts';
import type { Exposure } from '../../harness/planner/exposure.ts';
import { explainObjections } from '../../harness/planner/objections.ts';
import type { Answer } from '../../machines/agent-loop-types.ts';
import { activeRun, agentOf, findLoop, loopOf } from '../runs/active-run.ts';
import type { SessionState, Transaction } from '../runs/services.ts';
import { transcriptOf } from './transcript.ts';
import { type Action, type Reading, readReply, toAction } from './actions.ts';
import type { Filtered } from './answer-hook.ts';
import { type Acknowledgement, acknowledge } from './controls.ts';
import { checkAnswer } from './ending.ts';
import { recordInvalid } from '../calls/evidence.ts';

/** What came of asking the Planner: a reply, or why the provider refused the call that the model wrote. */
type Planned = { exposure: Exposure; usage: TokenUsage } & Pick<Filtered, 'objection' | 'problem'> &
  ({ reply: ModelReply } | { refused: string });

type Said = NonNullable<Acknowledgement['carried']>;

const CALL_AS_TEXT =
  'You wrote a tool call as text, so nothing ran. Make a real tool call, or answer in prose.';
const UNSEEN = 'The user did not see that text. Put all that they need in your answer.';
const NOT_YET = 'What you wrote for the user was not delivered: read these results first.';

/** Whether text from the model would be refused as an answer, and so may not be shown as it comes. */
export function withholdsText({ tree, control: { view } }: SessionState): boolean {
  const goals = view.runs.get(tree.work.runId ?? '')?.goals ?? [];
  return (
    findLoop(tree)?.getSnapshot().context.mustReflect === true ||
    goals.some((goal) => goal.status === 'open' || isDroppedOnCaller(goal))
  );
}

/** Turns the Planner's reply into frozen calls or an answer, and loses none of its actions. */
export async function normalizeReply(tx: Transaction, planned: Planned): Promise<void> {
  const { services } = tx;
  const reading = read(tx, planned);
  if ('problem' in reading) return refuseReply(tx, planned, reading.problem);

  const { exposure, usage } = planned;
  const actions: Action[] = [];
  for (const written of reading.written) {
    actions.push(await toAction(`call_${services.env.id()}`, written, exposure, services.limits));
  }
  const calls = actions.filter((action) => action.kind !== 'control');
  const isWrittenCall = reading.isAnswer && isMeantAsCall(tx, exposure, reading.text);
  const reply = 'reply' in planned ? planned.reply : undefined;
  const wroteCallBefore = activeRun(tx).wroteCallAsText;
  tx.write({
    type: 'replied',
    parts: partsOf(reply?.parts ?? [], actions),
    origin: reply?.origin,
    actions: actions.map(({ id }) => id),
    calls: calls.map(({ call }) => call),
    usage,
    isCallAsText: isWrittenCall || undefined,
    listedTools: exposure.changedFrom(tx.view.listedTools),
  });
  const hasCommentary = !reading.isAnswer && reading.text.trim() !== '';
  const isWithheld = hasCommentary && withholdsText(tx.state);
  if (hasCommentary && !isWithheld) {
    tx.write({ type: 'message', role: 'assistant', kind: 'commentary', text: reading.text });
  }

  const { reflected, said } = await answerActions(tx, actions, reading.isAnswer ? reading.text : undefined);
  // Text beside a lone `reflect` or `plan` is often meant as the answer.
  if (isWithheld && !said && calls.length === 0) tx.write({ type: 'noted', text: UNSEEN, isFirst: true });
  const flaw = said && (planned.objection ?? (isWrittenCall ? CALL_AS_TEXT : flawIn(tx, said)));
  const slip = isWrittenCall && wroteCallBefore ? 'again' : 'once';
  const answer: Answer | undefined = said && {
    ...(await factsOf(tx, said)),
    flawed: flaw ? slip : undefined,
  };
  tx.send(loopOf(tx), {
    type: 'normalized',
    calls: calls.flatMap(({ call: { id, digest, readOnly, retrieval, delegates } }) =>
      digest ? { id, digest, readOnly, retrieval, delegates } : [],
    ),
    answer,
    reflected,
    faulty: calls.some(({ kind }) => kind === 'invalid'),
  });
  if (said) deliver(tx, exposure, said, { flaw, isStale: answer?.stale === true });
}

/** An agent's `output` may ask for the very shape of a call, such as `{ action: 'call', name }`. */
function isMeantAsCall(tx: Transaction, exposure: Exposure, answer: string): boolean {
  const looksLikeCall = (text: string): boolean =>
    isCallAsText(text, (name) => exposure.resolve(name) !== undefined);
  if (!looksLikeCall(answer)) return false;
  const evaluation = checkAnswer(tx, 'answer', answer);
  // Any call fits a schema that drops its fields.
  return !(evaluation.ok && looksLikeCall(JSON.stringify(evaluation.object ?? null)));
}

/** Hands what was said to Generate, or tells the model why the loop sent it back. */
function deliver(
  tx: Transaction,
  exposure: Exposure,
  said: Said,
  { flaw, isStale }: { flaw?: string; isStale: boolean },
): void {
  const { objection, mustReflect = false } = loopOf(tx).getSnapshot().context;
  if (!objection && !isStale) {
    return tx.write({ type: 'drafted', text: said.text });
  }
  const objections = { kind: said.kind, flaw, mustReflect, goals: activeRun(tx).goals, isStale };
  const text = explainObjections(objections, (control) => exposure.nameOf(control));
  tx.write({ type: 'noted', text, isFirst: true });
}

function read(tx: Transaction, planned: Planned): Reading {
  if ('refused' in planned) return { problem: `The provider refused your tool call. ${planned.refused}` };
  if (planned.problem) return { problem: planned.problem };
  const reading = readReply(planned.reply, agentOf(tx).definition.protocol ?? 'native', planned.exposure);
  const { callsPerReply } = tx.services.limits;
  if ('problem' in reading || reading.written.length <= callsPerReply) return reading;
  const excess = `${reading.written.length} calls, past the limit of ${callsPerReply} (callsPerReply)`;
  return { problem: `Your reply held ${excess}. None ran. Make fewer at once.` };
}

/** A Recoverable failure of the whole reply. The history keeps its text, and none of its calls. */
function refuseReply(tx: Transaction, planned: Planned, problem: string): void {
  const reply = 'reply' in planned ? planned.reply : undefined;
  const text = textIn(reply?.parts ?? []);
  const parts: Part[] = [{ type: 'text', text: text.trim() === '' ? '(no usable reply)' : text }];
  const listedTools = planned.exposure.changedFrom(tx.view.listedTools);
  const { usage } = planned;
  tx.write({ type: 'replied', parts, origin: reply?.origin, actions: [], calls: [], usage, listedTools });
  recordInvalid(tx, { id: `call_${tx.services.env.id()}`, tool: '(reply)', input: {} }, problem);
  tx.send(loopOf(tx), { type: 'normalized', calls: [], faulty: true });
}

/** The reply for the history: as it came, but for calls, which get Detent's ids and arguments that parse. */
function partsOf(parts: ReplyPart[], actions: Action[]): Part[] {
  const remaining = actions.values();
  return parts.flatMap((part): Part | [] => {
    const { providerOptions } = part;
    if (part.type === 'text' && part.text.trim() === '' && !providerOptions) return [];
    if (part.type !== 'call') return part;
    const action = remaining.next().value;
    return action
      ? {
          type: 'call',
          id: action.id,
          hostId: part.hostId,
          name: action.name,
          input: action.shown,
          providerOptions,
        }
      : [];
  });
}

/** Gives a result to each action that needs no tool, and finds what the reply says to the user, if it can. */
async function answerActions(
  tx: Transaction,
  actions: Action[],
  answer: string | undefined,
): Promise<{ reflected: boolean; said?: Said }> {
  const acknowledged: (Acknowledgement & { actionId: string })[] = [];
  for (const action of actions) {
    if (action.kind === 'invalid') recordInvalid(tx, action.call, action.problem);
    if (action.kind === 'control') {
      acknowledged.push({ actionId: action.id, ...(await acknowledge(tx, action.control, action.input)) });
    }
  }
  // An answer written beside a call cannot know how the call ends.
  const isEarly =
    acknowledged.length < actions.length || acknowledged.some(({ awaitsReading }) => awaitsReading);
  for (const { actionId, text, found, carried } of acknowledged) {
    tx.write({
      type: 'acknowledged',
      actionId,
      found,
      text: carried && isEarly ? `${text}\n${NOT_YET}` : text,
    });
  }
  if (isEarly && answer !== undefined) tx.write({ type: 'noted', text: NOT_YET });

  const candidates = acknowledged.flatMap(({ carried }) => carried ?? []);
  if (answer !== undefined) candidates.push({ kind: 'answer', text: answer });
  const said = candidates.find(({ kind }) => kind === 'question') ?? candidates.at(-1);
  return { reflected: acknowledged.some(({ reflected }) => reflected), said: isEarly ? undefined : said };
}

function flawIn(tx: Transaction, { kind, text }: Said): string | undefined {
  const evaluation = checkAnswer(tx, kind, text);
  return evaluation.ok ? undefined : evaluation.flaw;
}

async function factsOf(tx: Transaction, { kind }: Said): Promise<Answer> {
  const { goals } = activeRun(tx);
  return {
    kind,
    stale: (await transcriptOf(tx)).inbox.length > 0,
    goalsOpen: goals.some(({ status }) => status === 'open'),
    goalDropped: goals.some(isDroppedOnCaller),
  };
}
