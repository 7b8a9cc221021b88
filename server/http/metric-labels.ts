// The label values whose series start at 0. Where a type lists them, the compiler keeps the two in step.
import type { Request, Tier } from 'detent';
import type { Resolution, StoredEvent } from '../../actors/api/events.ts';

function allOf<Value extends string>(values: Record<Value, 0>): string[] {
  return Object.keys(values);
}

const GUARD_REASONS = [
  'policy_denied',
  'budget_exhausted',
  'recovery_exhausted',
  'step_limit',
  'token_limit',
  'cost_limit',
  'no_progress',
  'goals_open',
  'reflection_missing',
  'evaluation_failed',
  'goal_dropped',
];
const MODEL_ERRORS = ['model_auth', 'model_quota', 'model_request', 'model_refusal', 'context_overflow'];

/** The reasons of each status. */
export const ENDINGS = {
  completed: ['answer', 'question', 'completed', ...GUARD_REASONS],
  failed: [...MODEL_ERRORS, 'model_unavailable', 'crash_loop', 'integrity', 'policy_error', 'tool_terminal'],
  cancelled: ['cancelled'],
};
export const MODEL_RESULTS = ['ok', 'aborted', 'transient', 'call_refused', ...MODEL_ERRORS];
export const FINISHED_OUTCOMES = ['succeeded', 'failed', 'timed_out', 'unknown'];
export const TIERS = allOf<Tier>({ low: 0, mid: 0, high: 0 });
export const REQUEST_TYPES = allOf<Request['type']>({ approval: 0, unknown_outcome: 0 });
export const DECISIONS = allOf<Extract<StoredEvent, { type: 'call.decided' }>['decision']>({
  allow: 0,
  ask: 0,
  deny: 0,
  block: 0,
  supersede: 0,
  reject: 0,
});
export const RESOLUTIONS = allOf<Resolution>({
  approved: 0,
  rejected: 0,
  resolved: 0,
  expired: 0,
  superseded: 0,
  cancelled: 0,
  settled: 0,
});
