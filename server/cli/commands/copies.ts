// Copies of a session: another session, or a document.
import type { ForkOptions } from '../../../actors/api/inputs.ts';
import { jsonPieces } from '../../json-pieces.ts';
import { EXIT, type ExitStatus } from '../exit.ts';
import type { Flags } from '../flags.ts';
import { asClient, loadProject } from '../project/project.ts';
import { sessionCommand } from '../terminal/command-line.ts';
import { print, printJson } from '../terminal/output.ts';
import { cyan, dim, safe } from '../terminal/text.ts';

export async function forkSession(id: string, options: ForkOptions, flags: Flags): Promise<ExitStatus> {
  const project = await loadProject(flags, 'store');
  const fork = await asClient(project, (runtime) => runtime.sessions.fork(id, options));
  const command = sessionCommand({ ...flags, agent: fork.agent }, fork.id, 'chat');
  if (flags.json) printJson(fork);
  else print(`Forked as ${safe(fork.id)}.`, `${dim('To go on with it:')} ${cyan(command)}`);
  return EXIT.done;
}

export async function exportSession(id: string, flags: Flags): Promise<ExitStatus> {
  const project = await loadProject(flags, 'store');
  const document = await asClient(project, (runtime) => runtime.sessions.export(id));
  for (const piece of jsonPieces(document)) process.stdout.write(safe(piece));
  print();
  return EXIT.done;
}
