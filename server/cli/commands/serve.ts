import type { Runtime } from 'detent';
import { createApp } from 'detent/server';
import { EXIT, type ExitStatus } from '../exit.ts';
import type { WorkerFlags } from '../flags.ts';
import {
  agentsOf,
  DEMO,
  DEMO_WORKFLOW,
  demoAgentOf,
  demoLedgerOf,
  demoWorkflowOf,
  HOW_TO_SET_A_MODEL,
  isBare,
} from '../project/agents.ts';
import { loadProject, type Project } from '../project/project.ts';
import { prepareStateFolder } from '../project/state-folder.ts';
import { type Field, fields } from '../terminal/cards.ts';
import { print, printJson } from '../terminal/output.ts';
import { bold, cyan, dim, wrap, yellow } from '../terminal/text.ts';
import { accessOf, checkAccess, type OwnerToken, ownerToken } from './access.ts';
import { listen, type Listener } from './listen.ts';
import { type Service, startService, summaryOf } from './service.ts';

interface ServeFlags extends WorkerFlags {
  host: string;
  port: number;
}

const DEMO_WAIT_MS = 5000;
const FIRST_RETURN = 5001;

export async function serve(flags: ServeFlags): Promise<ExitStatus> {
  const project = await loadProject(flags, 'agents');
  checkAccess(project);
  const listener = await listen(flags.host, flags.port);
  const definitions =
    isBare(project) && !flags.mcp
      ? [await demoAgentOf(project), await demoWorkflowOf(project)]
      : await agentsOf(project);
  const service = await startService(project, definitions, flags);
  const { runtime, logger } = service;
  try {
    const owner = ownerToken(project);
    const app = createApp(runtime, { ...accessOf(project, owner?.token), logger });
    if (isBare(project)) await offerDemoRuns(runtime, project);
    listener.serveWith(app.fetch);
    if (!listener.isLoopback) {
      logger.warn(
        { host: flags.host },
        'Other machines can connect, and HTTP is not encrypted. Put TLS in front.',
      );
    }
    if (flags.json) {
      printJson({
        url: listener.url,
        tokenFile: owner?.file,
        agents: runtime.agents(),
        workflows: runtime.workflows(),
        store: project.store.label,
      });
    } else print(...banner(listener, service, project, owner));
    await service.stopping;
  } finally {
    listener.server.close();
    await runtime.close();
    listener.server.closeAllConnections();
  }
  return EXIT.done;
}

/** So that the console has something to show. A restart finds the runs that still wait, and adds none. */
async function offerDemoRuns(runtime: Runtime, project: Project): Promise<void> {
  prepareStateFolder(project.stateFolder);
  const { complaint, unrefundedOrder } = await import('../demo/shop.ts');
  const ledger = demoLedgerOf(project);
  // With --concurrency 0 they get no further, and the server must still come up.
  const signal = AbortSignal.timeout(DEMO_WAIT_MS);
  for (const [agent, input] of [
    [DEMO_WORKFLOW, { orderId: unrefundedOrder(ledger, FIRST_RETURN) }],
    [DEMO, complaint(ledger)],
  ] as const) {
    const { items } = await runtime.list({ agent, status: 'waiting', limit: 1 });
    if (items.length > 0) continue;
    const { id } = await runtime.start(agent, input);
    await runtime.wait(id, { signal }).catch(() => {});
  }
}

function banner({ url }: Listener, service: Service, project: Project, owner?: OwnerToken): string[] {
  // A pipe usually ends in a log, and a log is no place for a token.
  const link = owner && process.stdout.isTTY ? `${url}/#token=${encodeURIComponent(owner.token)}` : `${url}/`;
  const source = owner ? (owner.file ?? 'DETENT_TOKEN') : 'the config';
  const facts: Field[] = [['Token', `kept in ${source}`], ...summaryOf(service, project)];
  const lines = [
    `${bold('Detent is serving.')} ${dim('Open the console:')}`,
    '',
    `  ${cyan(link)}`,
    '',
    ...fields(facts),
  ];
  if (!isBare(project)) return lines;
  const notice =
    'No model is set, so this is the demo agent: a script, not an AI. One run waits for your approval, and one of the workflow for a parcel.';
  return [...lines, '', ...wrap(notice, 0).map(yellow), ...wrap(HOW_TO_SET_A_MODEL, 0)];
}
