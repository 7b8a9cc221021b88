// The agent loop, as a program for the kernel: which handler serves each name in machines/.
import { DetentError } from '../../guardrails/errors.ts';
import { alternativeOf } from '../../machines/retry.ts';
import { session } from '../../machines/session.ts';
import { callHandlers, callMessages } from '../calls/handlers.ts';
import { canRun } from '../calls/roster.ts';
import { cancelRun, pauseRun, recordPause, resumeRun, startRun } from '../runs/commands.ts';
import type { Message } from '../runs/messages.ts';
import { notifyObservers, project } from '../runs/project.ts';
import type { Program, Services, Transaction } from '../runs/services.ts';
import { RunSpan } from '../runs/telemetry.ts';
import { sessionFold } from '../runs/view.ts';
import { attempting, recordRetry, type RetryActor } from './attempt.ts';
import { agentCharts } from './charts.ts';
import { compact } from './compaction.ts';
import { closeRun, draftAnswer, evaluateAnswer } from './ending.ts';
import { recordForModel, weighEvidence } from './evidence.ts';
import { recordAbandonedCall } from './live-reply.ts';
import { explain, plan } from './model.ts';
import { beginRun, judgeReply, measurePrompt, prepareContext, startSearch, steerRun } from './prepare.ts';
import { transcriptFold } from './transcript.ts';

const needs = (services: Services) => [transcriptFold(services)];
const modelCalls = {
  plan: { needs, run: attempting(plan) },
  explain: { needs, run: attempting(explain) },
  compact: { needs, run: attempting(compact) },
};

const messages = {
  ...callMessages,
  start: startRun,
  steer: steerRun,
  pause: pauseRun,
  resume: resumeRun,
  send() {
    throw new DetentError(
      'invalid_input',
      'Only a workflow takes events. Give an agent a message with steer.',
    );
  },
  cancel: cancelRun,
};

async function receive(tx: Transaction, message: Message): Promise<void> {
  const asking = (): RetryActor | undefined =>
    tx.tree.work.effects.find(({ name }) => name in modelCalls)?.actor;
  const before = asking()?.getSnapshot().context;
  await messages[message.type](tx, message as never);
  // A cancel stops the retry actor, which then has no chance to say that its attempt was abandoned.
  if (before && !asking()) await recordAbandonedCall(tx, { alternative: alternativeOf(before) });
}

export const agentProgram: Program = {
  name: 'agent',
  root: session,
  charts: agentCharts,
  fold: sessionFold,
  newProfile: (createdAt) => ({ createdAt, grants: [] }),

  decisions: {
    ...callHandlers.decisions,
    begin: beginRun,
    prepare: prepareContext,
    measure: measurePrompt,
    judge: judgeReply,
    search: startSearch,
    weigh: weighEvidence,
    draft: draftAnswer,
    evaluate: evaluateAnswer,
    close: closeRun,
  },
  facts: {
    ...callHandlers.facts,
    'call.ended': recordForModel,
    'run.paused': recordPause,
    'run.resumed': recordPause,
    'retry.scheduled': recordRetry,
    'attempt.abandoned': recordAbandonedCall,
  },
  effects: { ...callHandlers.effects, ...modelCalls },
  receive,

  misfit: ({ agents, definitions }, { agent }) =>
    definitions.has(agent) && !agents.has(agent) ? `"${agent}" is a workflow, and was an agent.` : undefined,
  canRun,
  blockedOn({ services, state }) {
    const plugin = services.plugins.loading(state.key.agent);
    return plugin === undefined ? undefined : { reason: 'plugin', detail: plugin };
  },
  project,
  tracer: () => new RunSpan(),
  committed: notifyObservers,
};
