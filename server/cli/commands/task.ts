import { DetentError, type Run, type Runtime } from 'detent';
import { checked, startOptions } from '../../../actors/api/inputs.ts';
import { ifFound } from '../../if-found.ts';
import type { TaskFlags } from '../flags.ts';
import { type Definition, isWorkflow } from '../project/agents.ts';
import { openRuntime, type Project } from '../project/project.ts';

export interface Desk {
  project: Project;
  runtime: Runtime;
  /** The name of the agent or workflow. */
  agent: string;
  /** The unfinished run of the session that was named, if it has one. */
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
    const active =
      flags.session === undefined ? undefined : await activeRun(runtime, flags.session, agent.name);
    return await use({ project, runtime, agent: agent.name, active });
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

async function activeRun(runtime: Runtime, sessionId: string, agent: string): Promise<Run | undefined> {
  const session = await ifFound(runtime.sessions.get(sessionId));
  if (session && session.agent !== agent) {
    const remedy = 'Use that --agent and its --workspace, or another --session.';
    throw new DetentError('conflict', `Session ${sessionId} is with the agent ${session.agent}. ${remedy}`);
  }
  return session?.activeRunId === undefined ? undefined : runtime.get(session.activeRunId);
}
