import { type Agent, DetentError, type Run, type Runtime } from 'detent';
import { checked, startOptions } from '../../../actors/api/inputs.ts';
import { ifFound } from '../../if-found.ts';
import type { TaskFlags } from '../flags.ts';
import { chooseAgent } from '../project/agents.ts';
import { loadProject, openRuntime, type Project } from '../project/project.ts';

export interface Desk {
  project: Project;
  runtime: Runtime;
  agent: string;
  /** The unfinished run of the session that was named, if it has one. */
  active: Run | undefined;
}

/** Lends `use` a runtime with the chosen agent alone, so that it takes on no other agent's runs. */
export async function withAgent<Result>(
  flags: TaskFlags,
  use: (desk: Desk) => Promise<Result>,
): Promise<Result> {
  checked(startOptions, { sessionId: flags.session }, '--session');
  const project = await loadProject(flags, 'agents');
  const agent = await chooseAgent(project, flags.agent);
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
export function openWorker(project: Project, agent: Agent): Promise<Runtime> {
  return openRuntime(project, {
    agents: [agent],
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
