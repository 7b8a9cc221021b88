import type { CallContext } from '../../machines/tool-call-types.ts';
import { toolCall } from '../../machines/tool-call.ts';
import { childDone, type Spec } from './spec.ts';

const TIMEOUT_MS = 100;

const dispatches = [
  { tier: 'low' },
  { tier: 'mid' },
  { tier: 'high' },
  { tier: 'mid', simulate: true },
  { tier: 'mid', idempotent: true },
  { tier: 'mid', reconcilable: true },
].map((facts) => ({ type: 'dispatch', dispatch: { at: 0, timeoutMs: TIMEOUT_MS, ...facts } }));

const IDLE = ['refuse', 'cancel', 'ask'];

export const toolCallSpec: Spec = {
  machine: toolCall,
  inputs: [true, false].map((readOnly) => ({ id: 'call', digest: 'digest', readOnly })),
  events: [
    { type: 'ask', requestId: 'request', expiresAt: 1000 },
    { type: 'approved', digest: 'digest' },
    ...dispatches,
    { type: 'refuse', outcome: 'denied' },
    { type: 'supersede' },
    { type: 'cancel' },
    { type: 'returned', attempt: 1, outcome: 'succeeded' },
    { type: 'returned', attempt: 1, outcome: 'failed' },
    { type: 'lost', at: 0, loss: 'crash' },
    { type: 'lost', at: 0, loss: 'timeout' },
    ...['applied', 'not_applied', 'unknown'].map((outcome) => ({ type: 'reconciled', askedAt: 0, outcome })),
    { type: 'reconciled', askedAt: TIMEOUT_MS, outcome: 'not_applied' },
    { type: 'resolve', outcome: 'applied' },
    { type: 'resolve', outcome: 'not_applied' },
    { type: 'deadline', at: TIMEOUT_MS },
    childDone('approval', { outcome: 'executed' }),
    childDone('approval', { outcome: 'rejected' }),
  ],
  neverTaken: [
    { type: 'deadline', at: -1 },
    // The failure of some other attempt says nothing of this one.
    { type: 'returned', attempt: -1, outcome: 'failed' },
  ],
  essenceOf: ({ dispatch, checks, attempt }: CallContext) => [dispatch, checks, attempt],
  accepts: {
    'idle.frozen': [...IDLE, 'dispatch'],
    'idle.gated.asking': [...IDLE, 'approved', 'supersede', 'done approval'],
    'idle.gated.approved': [...IDLE, 'dispatch', 'supersede', 'done approval'],
    'running.executing': ['returned', 'lost', 'cancel'],
    'running.simulating': ['returned'],
    'running.replaying': ['returned', 'lost', 'cancel'],
    'running.aborting': ['returned', 'lost'],
    'running.inDoubt.reconciling': ['returned', 'cancel', 'reconciled', 'lost'],
    'running.inDoubt.settling': ['returned', 'cancel', 'deadline'],
    'running.inDoubt.unknown': ['returned', 'cancel', 'resolve'],
  },
};
