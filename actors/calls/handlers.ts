// One call, from Policy to its evidence, as machines/tool-call.ts draws it. A program spreads these handlers
// into its own.
//
//   freeze.ts    fixes the arguments, and says whether a tool is still the one that they were fixed for
//   policy.ts    allows, asks or refuses, by rules.ts and the budget
//   requests.ts  puts the call before a person, and respond.ts takes their reply
//   execute.ts   stores the intent, runs the tool, and after a lost result asks `reconcile`
//   evidence.ts  records how it ended, and correction.ts what came late
import type { Program } from '../runs/services.ts';
import { recordEnding } from './evidence.ts';
import { execute, reconcile, recordIntent, simulate } from './execute.ts';
import { askAboutOutcome, openApproval } from './requests.ts';

export const callHandlers = {
  decisions: { simulate },
  facts: {
    'call.asked': openApproval,
    'call.started': recordIntent,
    'call.unknown': askAboutOutcome,
    'call.ended': recordEnding,
  },
  effects: { execute: { run: execute }, reconcile: { run: reconcile } },
} satisfies Partial<Program>;
