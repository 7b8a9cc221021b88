import { messageOf } from '../../guardrails/errors.ts';
import type { CompiledAgent } from '../../harness/agent/compiled.ts';
import { estimateTokens } from '../../harness/models/tokens.ts';
import type { Exposure } from '../../harness/planner/exposure.ts';
import type { ToolHistory } from '../../harness/planner/selection.ts';
import { within } from '../../harness/tools/within.ts';
import { type SessionState, scopeOf } from '../kernel/state.ts';
import type { RunView, SessionView } from '../runs/view.ts';

/** What every request holds beside the transcript. */
export interface PromptPrefix {
  system: string;
  exposure: Exposure;
  tokens: number;
}

const INSTRUCTIONS_WAIT_MS = 10_000;

/** Kept while a run is in memory, and made again only when what it rests on changes. */
const kept = new WeakMap<RunView, { basis: string; instructions: string; prefix: PromptPrefix }>();

/** Throws, with a message for the run's error, if the agent's `instructions` function does. */
export async function prefixFor(
  agent: CompiledAgent,
  state: SessionState,
  run: RunView,
): Promise<PromptPrefix> {
  const isMatched = agent.registry.size > agent.limits.exposedTools;
  const history = toolHistoryOf(state.view, run);
  const basis = [
    agent.registry.revision,
    ...(isMatched ? [history.requests.length, ...history.used] : []),
  ].join();
  const earlier = kept.get(run);
  if (earlier?.basis === basis) return earlier.prefix;

  const instructions = earlier?.instructions ?? (await instructionsOf(agent, state));
  const exposure = await agent.expose(history);
  const system = instructions ? `${instructions}\n\n${exposure.instructions}` : exposure.instructions;
  const prefix = { system, exposure, tokens: estimateTokens(instructions) + exposure.tokens };
  kept.set(run, { basis, instructions, prefix });
  return prefix;
}

function toolHistoryOf(view: SessionView, { requests, goals }: RunView): ToolHistory {
  return {
    listed: view.listedTools,
    used: [...view.usedTools, ...goals.flatMap(({ requires }) => requires ?? [])],
    requests: [...requests, ...goals.flatMap(({ source, text }) => (source === 'caller' ? text : []))],
    previousRequest: view.previousRequest,
  };
}

async function instructionsOf(
  { definition: { instructions = '', name } }: CompiledAgent,
  state: SessionState,
): Promise<string> {
  if (typeof instructions === 'string') return instructions;
  try {
    const text: unknown = await within(INSTRUCTIONS_WAIT_MS, () => instructions(scopeOf(state)));
    if (typeof text === 'string') return text;
    throw new Error('It must return text.');
  } catch (error) {
    throw new Error(`The instructions function of agent "${name}" failed: ${messageOf(error)}`, {
      cause: error,
    });
  }
}
