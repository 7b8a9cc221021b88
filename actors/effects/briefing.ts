import { messageOf } from '../../guardrails/errors.ts';
import type { CompiledAgent } from '../../harness/agent/compiled.ts';
import { estimateTokens } from '../../harness/models/tokens.ts';
import type { Exposure } from '../../harness/planner/exposure.ts';
import { within } from '../../harness/tools/within.ts';
import { type SessionState, scopeOf } from '../host/state.ts';
import type { RunView } from '../journal/view.ts';

/** What every request holds beside the transcript. */
export interface Briefing {
  system: string;
  exposure: Exposure;
  tokens: number;
}

const INSTRUCTIONS_WAIT_MS = 10_000;

/** Kept while a run is in memory, and made again only when what it rests on changes. */
const kept = new WeakMap<RunView, { basis: string; instructions: string; briefing: Briefing }>();

/** Throws, with a message for the run's error, if the agent's `instructions` function does. */
export async function briefingFor(
  agent: CompiledAgent,
  state: SessionState,
  run: RunView,
): Promise<Briefing> {
  const { knownTools, previousRequest } = state.view;
  const isMatched = agent.registry.size > agent.limits.exposedTools;
  const interests = isMatched
    ? [run.requests.length, run.goals.filter(({ source }) => source === 'caller').length, ...knownTools]
    : [];
  const basis = `${agent.registry.revision} ${interests.join()}`;
  const earlier = kept.get(run);
  if (earlier?.basis === basis) return earlier.briefing;

  const instructions = earlier?.instructions ?? (await instructionsOf(agent, state));
  const exposure = await agent.expose(() => {
    const wanted = run.goals.flatMap(({ source, text }) => (source === 'caller' ? text : []));
    const required = run.goals.flatMap(({ requires }) => requires ?? []);
    const request = [...run.requests, ...wanted].join('\n');
    return {
      requests: previousRequest ? [request, previousRequest] : [request],
      known: [...knownTools, ...required],
    };
  });
  const system = instructions ? `${instructions}\n\n${exposure.instructions}` : exposure.instructions;
  const briefing = { system, exposure, tokens: estimateTokens(instructions) + exposure.tokens };
  kept.set(run, { basis, instructions, briefing });
  return briefing;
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
