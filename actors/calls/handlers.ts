// One call, from Policy to its evidence, as machines/tool-call.ts draws it. A program spreads these handlers
// into its own.
//
//   freeze.ts    fixes the arguments, and says whether a tool is still the one that they were fixed for
//   policy.ts    allows, asks or refuses, by rules.ts and the budget
//   requests.ts  puts the call before a person, and respond.ts takes their reply
//   execute.ts   stores the intent and runs the tool; reconcile.ts asks after a lost result
//   suspension.ts  takes a result from outside; children.ts runs a child in place of a tool
//   evidence.ts  records how it ended, and correction.ts what came late
import type { Program } from '../runs/services.ts';
import { controlChild, failToStart, startChild, takeReport } from './children.ts';
import { recordEnding } from './evidence.ts';
import { execute, recordIntent, simulate } from './execute.ts';
import { reconcile } from './reconcile.ts';
import { askAboutOutcome, openApproval, updateApproval } from './requests.ts';
import { collectResult, finishCall, keepResult, onCancel, recordSuspension } from './suspension.ts';

export const callHandlers = {
  decisions: { simulate, collect: collectResult },
  facts: {
    'call.asked': openApproval,
    'request.approved': updateApproval,
    'request.escalated': updateApproval,
    'call.started': recordIntent,
    'call.unknown': askAboutOutcome,
    'call.suspended': recordSuspension,
    'call.finishedEarly': keepResult,
    'child.start': startChild,
    'child.control': controlChild,
    'call.ended': recordEnding,
  },
  effects: { execute: { run: execute }, reconcile: { run: reconcile }, onCancel: { run: onCancel } },
} satisfies Partial<Program>;

export const callMessages = { finish: finishCall, report: takeReport, unstarted: failToStart };
