// The bounds. Within one scenario, every order of its moves is explored.
import type { MoveType, ToolName } from './vocabulary.ts';

export interface Scenario {
  name: string;
  /** The calls that one reply may hold. */
  replies: ToolName[][];
  /** How many replies of a run may hold calls. */
  rounds: number;
  /** Besides those that every scenario has. */
  moves: MoveType[];
  limits: { steps: number; recoveries: number; tokens?: number; usd?: number };
  budget: number;
  runs: number;
  /** Crashes and hangs on one path. */
  losses: number;
  /** The agent has a second model. */
  hasFallback?: true;
  /** The caller declares a goal. */
  hasGoal?: true;
  /** The bounds of the run that a call of `helper` starts. It has no rule, shadow mode or budget of its own. */
  child?: Scenario;
  isChild?: true;
}

/** With these alone, every run can be brought to an end. */
export const CALM_MOVES: MoveType[] = [
  'start',
  'calls',
  'reflect',
  'explain',
  'summarize',
  'returns',
  'notified',
  'cannotTell',
  'approve',
  'secondApproves',
  'resolveApplied',
  'resume',
  'arrive',
  'wait',
];

function scenario(name: string, given: Partial<Scenario>): Scenario {
  const limits = { steps: 3, recoveries: 2 };
  return { name, replies: [], rounds: 1, moves: [], limits, budget: 10, runs: 1, losses: Infinity, ...given };
}

const everyPair = (tools: ToolName[]) => tools.flatMap((first) => tools.map((second) => [first, second]));

const TOOL_FAILURES: MoveType[] = ['refuses', 'throws', 'halts', 'hangs'];
const SETTLING: MoveType[] = ['foundApplied', 'foundNotApplied', 'resolveNotApplied'];
const CONTROL: MoveType[] = ['steer', 'pause', 'cancel'];
const SHORT = { steps: 2, recoveries: 2 };

const child = (given: Partial<Scenario>) =>
  scenario('its child', { limits: SHORT, losses: 0, isChild: true, ...given });

export const SCENARIOS: Scenario[] = [
  scenario('one call', {
    replies: [
      ['look'],
      ['retrieve'],
      ['note'],
      ['edit'],
      ['put'],
      ['ship'],
      ['mail'],
      ['pay'],
      ['wipe'],
      ['trap'],
    ],
    moves: [...TOOL_FAILURES, ...SETTLING, 'answer', 'amend', 'reject', 'cancel', 'crash'],
  }),
  scenario('two calls that fail', {
    replies: [...everyPair(['look', 'retrieve', 'edit', 'pay']), ['pay', 'trap'], ['ship', 'pay']],
    moves: ['throws', 'halts', 'hangs', 'cancel', 'crash'],
    limits: SHORT,
    losses: 1,
  }),
  scenario('two calls and a person', {
    replies: [...everyPair(['look', 'retrieve', 'pay', 'wipe']), ['mail', 'pay'], ['edit', 'pay']],
    moves: ['reject', ...CONTROL],
    limits: SHORT,
  }),
  scenario('a write after a write', {
    replies: [
      ['pay', 'edit'],
      ['mail', 'edit'],
      ['pay', 'note'],
      ['edit', 'look'],
    ],
    moves: ['amend', 'reject', 'refuses'],
    limits: SHORT,
  }),
  scenario('two people', {
    replies: [['wire']],
    moves: ['approvesAgain', 'secondAmends', 'seniorApproves', 'starterApproves', 'reject', 'steer'],
    limits: SHORT,
  }),
  scenario('untrusted content', {
    replies: [['inbox'], ['edit'], ['inbox', 'note']],
    rounds: 2,
    moves: ['ramble'],
    limits: { steps: 4, recoveries: 2 },
  }),
  scenario('no worker', {
    replies: [
      ['pay', 'pay'],
      ['pay', 'wipe'],
    ],
    moves: ['leave', 'reject', ...CONTROL],
    limits: SHORT,
  }),
  scenario('a second try', {
    replies: [['edit'], ['pay'], ['mail'], ['edit', 'edit']],
    rounds: 2,
    moves: ['refuses', 'throws', 'reject', 'answer'],
    budget: 2,
  }),
  scenario('answers', {
    replies: [['edit']],
    moves: ['answer', 'question', 'slip', 'closeGoal', 'dropGoal', 'empty', 'badCall', 'steer'],
    limits: { steps: 4, recoveries: 2 },
    hasGoal: true,
  }),
  scenario('a failing provider', {
    replies: [['wipe']],
    moves: ['busy', 'away', 'badKey', 'overflow', 'restart', ...CONTROL],
    limits: SHORT,
  }),
  scenario('a fallback', { moves: ['busy', 'crash', 'cancel'], losses: 1, hasFallback: true }),
  scenario('compaction', {
    replies: [['wipe']],
    moves: ['ramble', 'crash', 'restart', 'pause', 'cancel'],
    limits: SHORT,
  }),
  scenario('a queue', {
    replies: [['pay']],
    moves: ['interrupt', 'withdraw', 'cancel', 'badKey', 'ramble', 'end'],
    limits: SHORT,
    runs: 2,
  }),
  scenario('a suspended call', {
    replies: [['deploy'], ['ship'], ['put'], ['look']],
    moves: ['suspends', 'finishes', 'finishFails', 'foundNotApplied', 'resolveNotApplied', 'cancel', 'crash'],
    limits: SHORT,
    losses: 2,
  }),
  scenario('a throw after the result', {
    replies: [['deploy']],
    moves: ['suspends', 'finishes', 'throws'],
    limits: SHORT,
  }),
  scenario('a suspended call and a person', {
    replies: [['deploy', 'edit']],
    moves: ['suspends', 'finishes', ...CONTROL],
    limits: SHORT,
  }),
  scenario('how a child ends', {
    replies: [['helper', 'edit']],
    moves: ['answer'],
    limits: SHORT,
    budget: 1,
    child: child({
      replies: [['edit', 'edit'], ['wipe'], ['mail']],
      moves: ['question', 'badKey', 'cancel'],
      budget: 1,
    }),
  }),
  scenario('a child that waits', {
    replies: [['helper']],
    moves: ['pause', 'cancel'],
    limits: SHORT,
    child: child({ replies: [['pay'], ['deploy']], moves: ['suspends', 'finishes'] }),
  }),
  scenario('untrusted content and a child', {
    replies: [
      ['helper', 'edit'],
      ['inbox', 'helper'],
    ],
    limits: SHORT,
    child: child({ replies: [['inbox'], ['edit']] }),
  }),
  scenario('no progress', { replies: [['look']], rounds: 9, limits: { steps: 10, recoveries: 2 } }),
  scenario('few tokens', { replies: [['look']], limits: { steps: 3, recoveries: 2, tokens: 1 } }),
  scenario('little money', { replies: [['look']], limits: { steps: 3, recoveries: 2, usd: 1 } }),
];
