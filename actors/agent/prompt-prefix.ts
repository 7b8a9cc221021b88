// What every request to the model holds before the transcript: the instructions and the tools.
import { messageOf } from '../../guardrails/errors.ts';
import { estimateTokens } from '../../harness/models/tokens.ts';
import type { Exposure } from '../../harness/planner/exposure.ts';
import type { ToolHistory } from '../../harness/planner/selection.ts';
import { within } from '../../harness/tools/within.ts';
import { activeRun, agentOf, type InSession, scopeOf } from '../runs/active-run.ts';
import type { RunView, SessionView } from '../runs/view.ts';

export interface PromptPrefix {
  system: string;
  exposure: Exposure;
  tokens: number;
}

const INSTRUCTIONS_WAIT_MS = 10_000;

// These are kept while a run is in memory. An exposure is made again when what it rests on changes.
const exposures = new WeakMap<RunView, { basis: string; exposure: Promise<Exposure> }>();
const instructions = new WeakMap<RunView, { text: string; tokens: number }>();
const sizes = new WeakMap<RunView, number>();

function toolHistoryOf(view: SessionView, { requests, goals }: RunView): ToolHistory {
  return {
    listed: view.listedTools,
    used: [...view.usedTools, ...goals.flatMap(({ requires }) => requires ?? [])],
    requests: [...requests, ...goals.flatMap(({ source, text }) => (source === 'caller' ? text : []))],
    previousRequest: view.previousRequest,
  };
}

function exposureOf(session: InSession): Promise<Exposure> {
  const [agent, run] = [agentOf(session), activeRun(session)];
  const history = toolHistoryOf(session.state.control.view, run);
  const isMatched = agent.registry.size > agent.limits.exposedTools;
  const basis = [
    agent.registry.revision,
    ...(isMatched ? [history.requests.length, ...history.used] : []),
  ].join();
  let kept = exposures.get(run);
  if (kept?.basis !== basis) exposures.set(run, (kept = { basis, exposure: agent.expose(history) }));
  return kept.exposure;
}

/** An estimate that calls no `instructions` function, since that may be slow and a commit would wait for it. */
export async function prefixTokensOf(session: InSession): Promise<number> {
  const given = agentOf(session).definition.instructions;
  const known = instructions.get(activeRun(session))?.tokens;
  return (
    (known ?? (typeof given === 'string' ? estimateTokens(given) : 0)) + (await exposureOf(session)).tokens
  );
}

/** For an effect. Throws, with a message for the run's error, if the agent's `instructions` function does. */
export async function prefixOf(session: InSession): Promise<PromptPrefix> {
  const run = activeRun(session);
  const [exposure, { text, tokens }] = await Promise.all([exposureOf(session), instructionsOf(session)]);
  const system = text ? `${text}\n\n${exposure.instructions}` : exposure.instructions;
  sizes.set(run, tokens + exposure.tokens);
  return { system, exposure, tokens: tokens + exposure.tokens };
}

/** The size of the run's latest prefix, for a commit that must wait for nothing, such as a cancel's. */
export function latestPrefixTokens(run: RunView): number {
  return sizes.get(run) ?? run.prompted?.tokens ?? 0;
}

async function instructionsOf(session: InSession): Promise<{ text: string; tokens: number }> {
  const run = activeRun(session);
  const { name, instructions: given = '' } = agentOf(session).definition;
  let known = instructions.get(run);
  if (known) return known;
  try {
    const text: unknown =
      typeof given === 'string'
        ? given
        : await within(
            INSTRUCTIONS_WAIT_MS,
            () => given(scopeOf(session.state)),
            undefined,
            session.services.env.after,
          );
    if (typeof text !== 'string') throw new Error('It must return text.');
    instructions.set(run, (known = { text, tokens: estimateTokens(text) }));
    return known;
  } catch (error) {
    throw new Error(`The instructions function of agent "${name}" failed: ${messageOf(error)}`, {
      cause: error,
    });
  }
}
