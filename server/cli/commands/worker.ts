import { EXIT, type ExitStatus } from '../exit.ts';
import type { WorkerFlags } from '../flags.ts';
import { misuse } from '../misuse.ts';
import { agentsOf } from '../project/agents.ts';
import { loadProject, type Project } from '../project/project.ts';
import { fields } from '../terminal/cards.ts';
import { print, printJson } from '../terminal/output.ts';
import { bold } from '../terminal/text.ts';
import { accessOf, checkAccess, ownerToken } from './access.ts';
import { listen, type Listener } from './listen.ts';
import { type Service, startService, summaryOf } from './service.ts';

interface WorkFlags extends WorkerFlags {
  host?: string;
  port?: number;
}

const HOUR_MS = 3_600_000;
const PROBE_PATHS = ['/healthz', '/metrics'];

export async function work(flags: WorkFlags): Promise<ExitStatus> {
  const project = await loadProject(flags, 'agents');
  if ((flags.concurrency ?? project.config?.concurrency) === 0) {
    throw misuse('The config sets concurrency to 0, so this worker would do nothing. Pass --concurrency.');
  }
  if (flags.host !== undefined && flags.port === undefined) throw misuse('--host needs --port.');
  if (flags.port !== undefined) checkAccess(project);
  const listener = flags.port === undefined ? undefined : await listen(flags.host ?? '127.0.0.1', flags.port);
  const service = await startService(project, await agentsOf(project), flags);
  const { runtime, stopping } = service;
  const probes = listener && (await serveProbes(listener, service, project));
  if (flags.json) {
    printJson({
      ...probes,
      agents: runtime.agents(),
      workflows: runtime.workflows(),
      store: project.store.label,
    });
  } else {
    const urls = probes ? PROBE_PATHS.map((path) => probes.url + path) : [];
    print(
      bold('Detent is working.'),
      '',
      ...fields([...summaryOf(service, project), ['Serves', urls.join('\n')]]),
    );
  }

  // An idle runtime does not hold the process open, and a worker may have no socket that would.
  const keepAlive = setInterval(() => {}, HOUR_MS);
  await stopping;
  await runtime.close();
  clearInterval(keepAlive);
  return EXIT.done;
}

/** The two routes of `serve` that are about one process, under the same tokens. */
async function serveProbes(
  listener: Listener,
  { runtime, logger }: Service,
  project: Project,
): Promise<{ url: string; tokenFile?: string }> {
  const { createApp } = await import('detent/server');
  const owner = ownerToken(project);
  const app = createApp(runtime, { ...accessOf(project, owner?.token), logger });
  listener.serveWith((request, env) =>
    PROBE_PATHS.includes(new URL(request.url).pathname)
      ? app.fetch(request, env)
      : new Response(`A worker serves only ${PROBE_PATHS.join(' and ')}.\n`, { status: 404 }),
  );
  return { url: listener.url, tokenFile: owner?.file };
}
