import { DetentError } from '../../guardrails/errors.ts';
import type { Json } from '../../guardrails/types.ts';
import { acceptContext } from '../../harness/agent/context.ts';
import { checked, type StartOptions, startOptions } from '../api/inputs.ts';
import { checkedJson, checkLabels, checkSize, type Limits } from '../api/limits.ts';
import { digestOf } from '../environment.ts';
import { deliver } from '../kernel/deliver.ts';
import type { MessageOf } from '../runs/messages.ts';
import { definitionNamed, type Services, type Worker } from '../runs/services.ts';
import type { SessionKey } from '../stores/store.ts';
import { checkRequired } from './control.ts';
import { filterStart } from './hooks.ts';
import { readHistory, readInput } from './input.ts';

function contextAsJson(value: unknown, limits: Limits): Json | undefined {
  return value === undefined ? undefined : checkedJson(value, 'The context', limits, 'inputBytes');
}

/** As the agent's schema gives it. A later run of a session may leave it out. */
async function contextOf(
  { agents, limits, store }: Services,
  name: string,
  given: Json | undefined,
  sessionId: string | undefined,
): Promise<Json | undefined> {
  const agent = agents.get(name)?.definition;
  if (!agent?.context) return given;
  const isInherited =
    given === undefined && sessionId !== undefined && (await store.session(sessionId))?.version;
  return isInherited ? undefined : contextAsJson(await acceptContext(agent, given), limits);
}

/** Stores a run, in a new session or at the end of one's queue, and gives its id. */
export async function startRun(
  worker: Worker,
  agent: string,
  input: unknown,
  given?: StartOptions,
): Promise<string> {
  const { session, message } = await prepareStart(worker.services, agent, input, given);
  await deliver(worker, session.id, await filterStart(worker.services, session.id, message), session);
  return message.runId;
}

/** Checks a start, and gives its message and the session that it is for. It stores nothing. */
export async function prepareStart(
  services: Services,
  agent: string,
  written: unknown,
  given: StartOptions = {},
): Promise<{ session: SessionKey; message: MessageOf<'start'> }> {
  const { env, limits } = services;
  const definition = definitionNamed(services, agent);
  if (!services.listed.has(agent)) {
    throw new DetentError(
      'not_found',
      `${definition.acceptInput ? 'Workflow' : 'Agent'} "${agent}" runs only as a child. List it in createRuntime to start it.`,
    );
  }
  const asWritten =
    definition.acceptInput && written !== undefined
      ? checkedJson(written, 'The input', limits, 'inputBytes')
      : undefined;
  const { input, files } = definition.acceptInput
    ? { input: await definition.acceptInput(written) }
    : await readInput(written, limits);
  checkSize(input, 'The input', limits, 'inputBytes');
  const options = checked(startOptions, given, 'options');
  const { tenant, goals = [], onBusy = 'queue', by, labels } = options;
  checkLabels(labels, limits);
  if (definition.acceptInput && goals.length > 0)
    throw new DetentError('invalid_input', 'A workflow takes no goals. Its machine says when it is done.');
  if (definition.acceptInput && options.history)
    throw new DetentError(
      'invalid_input',
      'A workflow takes no history. Give it what it needs as its input.',
    );
  const history = readHistory(options.history, limits);
  checkRequired(services.agents.get(agent), goals);
  const writtenContext = contextAsJson(options.context, limits);
  const context = await contextOf(services, agent, writtenContext, options.sessionId);
  const contextDigest = context === writtenContext ? undefined : digestOf(writtenContext ?? null);
  const wanted = { agent, input, history, tenant, context, goals, onBusy, labels };
  // A schema may draw a default afresh, so a repeat is told by what the caller wrote.
  const repeatable = files ? [input, ...files.map(({ file }) => file)] : (asWritten ?? input);
  // `by` is left out, since the same start may be repeated under another token.
  const digest = digestOf({
    ...wanted,
    input: repeatable,
    context: writtenContext,
    sessionId: options.sessionId,
  } as Json);
  const runId = options.id ?? `run_${env.id()}`;
  const id = options.sessionId ?? `ses_${env.id()}`;
  const mayBeRepeat = options.id !== undefined;
  return {
    session: { id, agent, tenant },
    message: { type: 'start', runId, ...wanted, contextDigest, files, by, digest, mayBeRepeat },
  };
}
