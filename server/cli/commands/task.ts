import { DetentError, type Run, type Runtime } from 'detent';
import { checked, startOptions } from '../../../actors/api/inputs.ts';
import { ifFound } from '../../if-found.ts';
import type { TaskFlags } from '../flags.ts';
import { misuse } from '../misuse.ts';
import { type Definition, isWorkflow } from '../project/agents.ts';
import { openRuntime, type Project } from '../project/project.ts';
import { latestOfSessions } from '../recent-sessions.ts';
import { userName } from '../terminal/ask.ts';

export interface Desk {
  project: Project;
  runtime: Runtime;
  /** The name of the agent or workflow. */
  agent: string;
  /** The session that `--session` or `--continue` chose. */
  sessionId: string | undefined;
  /** The unfinished run of that session, if it has one. */
  active: Run | undefined;
}

/** Lends `use` a runtime with the chosen agent alone, so that it takes on no other agent's runs. */
export async function withAgent<Result>(
  project: Project,
  agent: Definition,
  flags: TaskFlags,
  use: (desk: Desk) => Promise<Result>,
): Promise<Result> {
  checked(startOptions, { sessionId: flags.session }, '--session');
  const runtime = await openWorker(project, agent);
  try {
    const sessionId = flags.continue ? await ownLatestSession(runtime, agent.name) : flags.session;
    const active = sessionId === undefined ? undefined : await activeRun(runtime, sessionId, agent.name);
    return await use({ project, runtime, agent: agent.name, sessionId, active });
  } finally {
    await runtime.close();
  }
}

/** A config's `concurrency: 0` is meant for its servers: a command that waits for a run has to be able to do it. */
export function openWorker(project: Project, definition: Definition): Promise<Runtime> {
  return openRuntime(project, {
    agents: isWorkflow(definition) ? [] : [definition],
    workflows: isWorkflow(definition) ? [definition] : [],
    concurrency: project.config?.concurrency === 0 ? 1 : undefined,
  });
}

/** A shared store also has the sessions of other people, and those of schedules. */
async function ownLatestSession(runtime: Runtime, agent: string): Promise<string> {
  const runs = await latestOfSessions(runtime, { agent, limit: 1000 });
  const own = runs.find(({ startedBy, tenant }) => startedBy === userName() && tenant === undefined);
  if (own) return own.sessionId;
  throw misuse(`You have no session with ${agent} to continue. Leave out --continue, or name a --session.`);
}

async function activeRun(runtime: Runtime, sessionId: string, agent: string): Promise<Run | undefined> {
  const session = await ifFound(runtime.sessions.get(sessionId));
  if (session && session.agent !== agent) {
    const remedy = 'Use that --agent and its --workspace, or another --session.';
    throw new DetentError('conflict', `Session ${sessionId} is with the agent ${session.agent}. ${remedy}`);
  }
  return session?.activeRunId === undefined ? undefined : runtime.get(session.activeRunId);
}
