import { approval } from '../../machines/approval.ts';
import { fiber } from '../../machines/fiber.ts';
import { retry, type RetryContext } from '../../machines/retry.ts';
import { session, type SessionContext } from '../../machines/session.ts';
import { childDone, type Spec } from './spec.ts';

export const sessionSpec: Spec = {
  machine: session,
  events: [
    ...['open', 'begin', 'compact', 'closed', 'end'].map((type) => ({ type })),
    { type: 'submit', runId: 'a' },
    { type: 'submit', runId: 'b', urgent: true },
    { type: 'withdraw', runId: 'a' },
    childDone('loop', { status: 'cancelled' }),
    childDone('retry', { result: 'succeeded' }),
    childDone('retry', { result: 'crash_loop' }),
  ],
  neverTaken: [{ type: 'withdraw', runId: 'never queued' }],
  essenceOf: ({ queue }: SessionContext) => queue.slice(0, 2),
  accepts: {
    initializing: ['open'],
    ready: ['submit', 'withdraw', 'begin', 'end'],
    'running.working': ['submit', 'withdraw', 'compact', 'done loop'],
    'running.closing': ['submit', 'withdraw', 'closed'],
    compacting: ['submit', 'withdraw', 'done retry', 'done loop'],
  },
};

const APPROVERS = [
  { name: 'first', roles: ['support'] },
  { name: 'second', roles: ['support'] },
  { name: 'senior', roles: ['finance'] },
  { name: 'starter', roles: ['support'] },
];

export const approvalSpec: Spec = {
  machine: approval,
  inputs: [
    undefined,
    {
      quorum: 2,
      roles: [['support']],
      starter: 'starter',
      escalation: { at: 50, afterMs: 50, roles: [['support', 'finance']] },
    },
  ].map((needs) => ({ requestId: 'request', expiresAt: 100, needs })),
  events: [
    ...[undefined, ...APPROVERS].flatMap((person) => [
      { type: 'approve', at: 99, digest: 'digest', person },
      { type: 'reject', at: 99, person },
    ]),
    { type: 'deadline', at: 50 },
    { type: 'deadline', at: 100 },
    { type: 'supersede' },
    { type: 'dispatch' },
  ],
  neverTaken: [
    { type: 'approve', at: 100, digest: 'digest' },
    { type: 'reject', at: 100 },
    { type: 'deadline', at: 49 },
  ],
  accepts: {
    waiting: ['approve', 'reject', 'deadline', 'supersede'],
    escalated: ['approve', 'reject', 'deadline', 'supersede'],
    approved: ['dispatch', 'supersede'],
  },
};

const ATTEMPT_ENDINGS = ['succeed', 'fail', 'lost', 'interrupt', 'defer'];

export const retrySpec: Spec = {
  machine: retry,
  inputs: [
    { attempts: 1, crashes: 1, baseMs: 10, maxMs: 100 },
    { attempts: 3, crashes: 3, baseMs: 10, maxMs: 100 },
  ].map((policy) => ({ work: { name: 'plan', key: 1 }, policy })),
  events: [
    ...['succeed', 'lost', 'interrupt'].map((type) => ({ type })),
    { type: 'fail', at: 0, jitter: 0, message: 'Overloaded' },
    { type: 'fail', at: 0, jitter: 1, message: 'Come back tomorrow', retryAfterMs: 24 * 3_600_000 },
    { type: 'fail', at: 0, jitter: 0, message: 'Bad key', isPermanent: true, alternatives: 2 },
    { type: 'defer', at: 0, jitter: 0, model: 'a:b' },
    { type: 'admit', at: 0 },
    { type: 'deadline', at: 5000 },
  ],
  neverTaken: [{ type: 'deadline', at: -1 }],
  essenceOf: ({ failures, crashes, round }: RetryContext) => [failures, crashes, round],
  accepts: {
    firstAttempt: ATTEMPT_ENDINGS,
    'retrying.waiting': ['deadline'],
    'retrying.queued': ['admit', 'deadline'],
    'retrying.attempting': ATTEMPT_ENDINGS,
  },
};

export const fiberSpec: Spec = {
  machine: fiber,
  events: [
    ...['ready', 'loaded', 'unload', 'cleanedUp'].map((type) => ({ type })),
    { type: 'fail', error: 'It threw.' },
    { type: 'health', error: 'The server is down.' },
    { type: 'health', error: undefined },
  ],
  accepts: {
    PENDING: ['ready', 'unload'],
    LOADING: ['health', 'loaded', 'fail'],
    ACTIVE: ['health', 'unload'],
    UNLOADING: ['cleanedUp'],
  },
};
