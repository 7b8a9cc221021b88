import type { LoopContext } from '../../machines/agent-loop-types.ts';
import { agentLoop } from '../../machines/agent-loop.ts';
import { onlyAfterCrashes } from '../../machines/retry.ts';
import { childDone, type Spec } from './spec.ts';

const limits = { steps: 2, recoveries: 1, tokens: 100, usd: 1, retry: onlyAfterCrashes(2) };
const dispatch = { at: 0, timeoutMs: 100, tier: 'low' };
const read = (id: string) => ({ id, digest: id, readOnly: true });
const allow = (id: string) => ({ id, decision: 'allow', dispatch });

const replies = [
  { calls: [read('a'), read('b')] },
  { calls: [{ ...read('a'), retrieval: true }] },
  { calls: [read('a'), { ...read('b'), retrieval: true }] },
  { calls: [] },
  { calls: [], faulty: true },
  ...[{}, { goalsOpen: true }, { goalDropped: true }, { flawed: 'again' }].map((facts) => ({
    calls: [],
    answer: { kind: 'answer', ...facts },
  })),
];

const verdicts = [
  [allow('a')],
  [allow('a'), allow('b')],
  [{ id: 'a', decision: 'ask', requestId: 'request', expiresAt: 100 }],
  [{ id: 'a', decision: 'deny' }],
];

/** What a person, a call or a Terminal failure can bring at any moment. */
const ANYWHERE = ['steer', 'pause', 'resume', 'cancel', 'fail', 'done call', 'callChanged'];
/** A pause takes hold in these at once, so none is ever pending. */
const AT_A_BOUNDARY = ANYWHERE.filter((type) => type !== 'resume');

export const agentLoopSpec: Spec = {
  machine: agentLoop,
  events: [
    { type: 'prepared', limits },
    { type: 'measured', tokensUsed: 0, crowded: false },
    { type: 'measured', tokensUsed: 0, crowded: true },
    { type: 'measured', tokensUsed: limits.tokens, crowded: false },
    { type: 'measured', tokensUsed: 0, usdUsed: limits.usd, crowded: false },
    ...replies.map((reply) => ({ type: 'normalized', ...reply })),
    ...verdicts.map((each) => ({ type: 'judged', verdicts: each, writes: [] })),
    { type: 'judged', verdicts: [allow('a')], writes: [{ id: 'z', outcome: 'invalid' }, { id: 'a' }] },
    { type: 'search', dispatch },
    { type: 'recorded', succeeded: true, mutated: false, repeats: 1 },
    { type: 'evaluated', passed: true },
    { type: 'evaluated', passed: false },
    { type: 'overflowed', message: 'Too long' },
    { type: 'fail', error: { code: 'model_auth', message: 'Bad key' } },
    { type: 'approved', id: 'a' },
    { type: 'callChanged', id: 'a', isWaiting: true },
    ...['drafted', 'compacted', 'steer', 'pause', 'resume', 'cancel'].map((type) => ({ type })),
    childDone('call.0', { id: 'a', outcome: 'succeeded' }),
    childDone('call.1', { id: 'b', outcome: 'succeeded' }),
    childDone('retry', { result: 'succeeded' }),
    childDone('retry', { result: 'spent' }),
  ],
  neverTaken: [{ type: 'approved', id: 'no such call' }],
  essenceOf: ({
    calls,
    pausing,
    error,
    cancelling,
    guardReason,
    compacted,
    steps,
    failingSteps,
  }: LoopContext) => [
    calls.map(({ id, retrieval, started, isWaiting }) => [id, retrieval, started, started && isWaiting]),
    pausing === true,
    error ? 'failing' : cancelling ? 'cancelling' : guardReason ? 'guarded' : 'underway',
    calls.length === 0 && [compacted, steps >= limits.steps - 1, failingSteps > 0],
  ],
  accepts: {
    prepareContext: [...AT_A_BOUNDARY, 'prepared'],
    'planner.measuring': [...AT_A_BOUNDARY, 'measured'],
    'planner.asking': [...ANYWHERE, 'done retry', 'overflowed'],
    'planner.compacting': [...ANYWHERE, 'compacted'],
    normalize: [...ANYWHERE, 'normalized'],
    policy: [...AT_A_BOUNDARY, 'judged'],
    approval: [...AT_A_BOUNDARY, 'approved'],
    toolNode: ANYWHERE,
    retrieve: [...ANYWHERE, 'search'],
    evidence: [...ANYWHERE, 'recorded'],
    'generate.drafting': [...ANYWHERE, 'drafted'],
    'generate.explaining': [...ANYWHERE.filter((type) => type !== 'steer'), 'done retry'],
    evaluate: [...ANYWHERE, 'evaluated'],
    paused: ANYWHERE,
  },
};
