// A user's machine, as a program for the kernel: which handler serves each name in machines/workflow.ts.
//
//   define.ts, compiled.ts  check a definition, and make a tool of each promise actor (actors.ts, promises.ts)
//   engine/                 steps the machine as data, with no I/O
//   step.ts                 feeds it results, events and timers; progress.ts holds it between commits
//   calls.ts                turns its actors into calls; events.ts takes what `send` gives
//   migration.ts            finds the waiting runs that a deploy has left behind
import { spawnChild } from 'xstate';
import { DetentError } from '../../guardrails/errors.ts';
import { session } from '../../machines/session.ts';
import { workflow } from '../../machines/workflow.ts';
import { callCharts } from '../calls/charts.ts';
import { callHandlers, callMessages } from '../calls/handlers.ts';
import { canRun } from '../calls/roster.ts';
import type { Chart } from '../kernel/snapshot.ts';
import { activeRun, sessionOf } from '../runs/active-run.ts';
import { cancelRun, pauseRun, recordPause, resumeRun, startRun } from '../runs/commands.ts';
import { notifyObservers, project } from '../runs/project.ts';
import type { Program, Transaction } from '../runs/services.ts';
import { RunSpan } from '../runs/telemetry.ts';
import { sessionFold } from '../runs/view.ts';
import { judgeNext, takeEnding } from './calls.ts';
import { CompiledWorkflow } from './compiled.ts';
import { receiveEvent } from './events.ts';
import { NOT_BEGUN, progressOf, updateProgress } from './progress.ts';
import { stepToRest } from './step.ts';

/** A change to one's states or context keys needs a migration here. */
export const workflowCharts: Chart[] = [
  // No workflow was ever stored under version 1.
  { machine: session, migrations: [(actor) => actor] },
  { machine: workflow, migrations: [] },
  ...callCharts,
];

function beginRun(tx: Transaction): void {
  const { id: sessionId, agent, tenant } = tx.state.key;
  tx.send(sessionOf(tx.tree), { type: 'begin' });
  const { input } = activeRun(tx).submitted;
  tx.write({ type: 'run.started', agent, sessionId, tenant });
  if (input) tx.write({ type: 'message', role: 'user', kind: 'request', text: input });
}

const FINISH_REASONS = { completed: 'stop', failed: 'error', cancelled: 'cancelled' } as const;

function closeRun(tx: Transaction): void {
  const root = sessionOf(tx.tree);
  const { ending = { status: 'cancelled' }, queue } = root.getSnapshot().context;
  const { status } = ending;
  const { text, object } = activeRun(tx).draft ?? {};
  const error = ending.status === 'failed' ? ending.error : undefined;
  tx.write({
    type: 'run.ended',
    status,
    finishReason: FINISH_REASONS[status],
    output: text || undefined,
    object,
    error,
  });
  updateProgress(tx, {
    deferred: progressOf(tx).deferred.filter(({ runId }) => queue.includes(runId)),
  });
  tx.send(root, { type: 'closed' });
}

const messages = {
  ...callMessages,
  start: startRun,
  send: receiveEvent,
  pause: pauseRun,
  resume: resumeRun,
  cancel: cancelRun,
  steer() {
    throw new DetentError('invalid_input', 'A workflow has no model to steer. Give it an event with send.');
  },
};

export const workflowProgram: Program = {
  name: 'workflow',
  root: session.provide({ actions: { startLoop: spawnChild('workflow', { id: 'loop' }) } }),
  charts: workflowCharts,
  fold: sessionFold,
  newProfile: (createdAt) => ({ createdAt, grants: [] }),

  decisions: {
    ...callHandlers.decisions,
    begin: beginRun,
    step: stepToRest,
    judge: judgeNext,
    close: closeRun,
  },
  facts: {
    ...callHandlers.facts,
    'call.ended': takeEnding,
    // With no machine left, the run fits any worker, which can then stop its calls.
    'machine.stopped': (tx) => updateProgress(tx, NOT_BEGUN),
    'run.paused': recordPause,
    'run.resumed': recordPause,
  },
  effects: callHandlers.effects,
  receive: (tx, message) => messages[message.type](tx, message as never),

  misfit({ definitions }, { agent }, profile) {
    const [definition, machine] = [definitions.get(agent), profile.workflow?.machine];
    if (!(definition instanceof CompiledWorkflow))
      return definition && `"${agent}" is an agent, and was a workflow.`;
    const fit = machine && definition.engine.fit(machine);
    return fit?.type === 'incompatible' ? fit.reason : undefined;
  },
  canRun,
  project,
  tracer: () => new RunSpan(),
  committed: notifyObservers,
};
