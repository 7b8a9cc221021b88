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
  limits: { steps: number; recoveries: number; tokens?: number };
  budget: number;
  runs: number;
  /** Crashes and hangs on one path. */
  losses: number;
  /** The caller declares a goal. */
  hasGoal?: true;
}

/** With these alone, every run can be brought to an end. */
export const CALM_MOVES: MoveType[] = [
  'start',
  'calls',
  'reflect',
  'explain',
  'summarize',
  'returns',
  'cannotTell',
  'approve',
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
    limits: { steps: 2, recoveries: 2 },
    losses: 1,
  }),
  scenario('two calls and a person', {
    replies: [...everyPair(['look', 'retrieve', 'pay', 'wipe']), ['mail', 'pay'], ['edit', 'pay']],
    moves: ['reject', ...CONTROL],
    limits: { steps: 2, recoveries: 2 },
  }),
  scenario('a write after a write', {
    replies: [
      ['pay', 'edit'],
      ['mail', 'edit'],
      ['pay', 'note'],
      ['edit', 'look'],
    ],
    moves: ['amend', 'reject', 'refuses'],
    limits: { steps: 2, recoveries: 2 },
  }),
  scenario('no worker', {
    replies: [
      ['pay', 'pay'],
      ['pay', 'wipe'],
    ],
    moves: ['leave', 'reject', ...CONTROL],
    limits: { steps: 2, recoveries: 2 },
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
    limits: { steps: 2, recoveries: 2 },
  }),
  scenario('compaction', {
    replies: [['wipe']],
    moves: ['ramble', 'crash', 'restart', 'pause', 'cancel'],
    limits: { steps: 2, recoveries: 2 },
  }),
  scenario('a queue', {
    replies: [['pay']],
    moves: ['interrupt', 'withdraw', 'cancel', 'badKey', 'ramble', 'end'],
    limits: { steps: 2, recoveries: 2 },
    runs: 2,
  }),
  scenario('no progress', { replies: [['look']], rounds: 9, limits: { steps: 10, recoveries: 2 } }),
  scenario('few tokens', { replies: [['look']], limits: { steps: 3, recoveries: 2, tokens: 1 } }),
];
