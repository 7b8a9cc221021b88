// How much of the model's window the transcript may take.
import type { CompiledAgent } from '../../harness/agent/compiled.ts';
import type { EntryOf } from '../journal/entries.ts';
import type { Capacity, Transcript } from './transcript.ts';
import { isPinned, sizeOf } from './turns.ts';

const CROWDED = 0.8;
const AFTER_COMPACTION = 0.5;
/** However large the instructions and the request are, the history keeps this share. */
const LEAST_SHARE = 0.15;
const LEAST_TOKENS = 1000;

/** "maximum context length is 8192", "limit of 8,192", "9000 tokens > 8192", "context size (8192 tokens)". */
const STATED_LIMIT =
  /(?:(?:maximum|limit|window|size)(?: context)?(?: length)?(?: is| of|:)? \(?|> )(\d[\d,]{3,})/i;

/** A provider that names no limit still shows that it lies between what it took and what it refused. */
export function learnWindow(model: string, message: string, fit: Fit): EntryOf<'overflowed'> {
  const { transcript, prefixTokens } = fit;
  const refused = transcript.tokens + prefixTokens;
  const stated = Number(STATED_LIMIT.exec(message)?.[1]?.replaceAll(',', ''));
  if (stated >= LEAST_TOKENS) {
    return { type: 'overflowed', model, windowTokens: Math.min(stated, refused), isStated: true };
  }
  const { acceptedTokens = 0 } = transcript.capacityOf(model);
  const accepted = Math.min(acceptedTokens + prefixTokens, refused * CROWDED);
  const windowTokens = Math.round(Math.max(accepted, refused / 2));
  return { type: 'overflowed', model, windowTokens, isStated: false };
}

export interface Fit {
  agent: CompiledAgent;
  transcript: Transcript;
  runId: string;
  prefixTokens: number;
}

/** The model with the smallest window, since any of the agent's models may be sent the prompt. */
function narrowest({ agent, transcript }: Fit): { window: number; capacity: Capacity } {
  return agent.models
    .map((model) => {
      const capacity = transcript.capacityOf(model.name);
      return {
        window: Math.min(agent.contextTokensOf(model), capacity.window?.tokens ?? Infinity),
        capacity,
      };
    })
    .reduce((least, each) => (each.window < least.window ? each : least));
}

function pinnedTokens({ transcript, runId }: Fit): number {
  return sizeOf(transcript.turns.filter((turn) => isPinned(turn, runId)));
}

/** How many tokens compaction may leave of all that can be compacted. */
export function historyBudget(fit: Fit): number {
  const { window, capacity } = narrowest(fit);
  const budget = Math.max(
    window * AFTER_COMPACTION - fit.prefixTokens - pinnedTokens(fit),
    window * LEAST_SHARE,
  );
  // Where the window is a guess, only a size that the provider has taken is safe.
  const { window: learned, acceptedTokens = 0 } = capacity;
  return learned?.isStated === false
    ? Math.min(budget, Math.max(acceptedTokens * AFTER_COMPACTION, LEAST_TOKENS))
    : budget;
}

export function isCrowded(fit: Fit): boolean {
  const { tokens } = fit.transcript;
  return (
    tokens + fit.prefixTokens > narrowest(fit).window * CROWDED &&
    tokens - pinnedTokens(fit) > historyBudget(fit)
  );
}
