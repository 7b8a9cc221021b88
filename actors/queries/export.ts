import { copyMeter } from '../api/limits.ts';
import type { SessionExport } from '../api/shapes.ts';
import { readFile } from '../journal/files.ts';
import { tag } from '../runs/family.ts';
import { toRun } from '../runs/rows.ts';
import type { Services } from '../runs/services.ts';
import { CorruptError } from '../stores/format.ts';
import { evidenceOf } from './evidence.ts';
import { everyItem } from './pages.ts';
import { getSession, messagesOf } from './sessions.ts';

export async function exportSession(services: Services, id: string): Promise<SessionExport> {
  const session = await getSession(services, id);
  const count = copyMeter(`The export of session "${id}"`, services.limits);
  const messages = (await messagesOf(services, id)).map(count);

  const runs: SessionExport['runs'] = [];
  for (const query of [{ sessionId: id }, { tag: tag.descendantOf(id) }]) {
    const newestFirst = await Array.fromAsync(
      everyItem((page) => services.store.runs({ ...page, ...query })),
      toRun,
    );
    for (const run of newestFirst.toReversed()) {
      runs.push({ ...count(run), evidence: await Array.fromAsync(evidenceOf(services, run.id), count) });
    }
  }

  const files: SessionExport['files'] = [];
  for (const fileId of new Set(messages.flatMap((message) => message.files ?? []).map((file) => file.id))) {
    const data = await readFile(services.store, id, fileId);
    if (!data) throw new CorruptError(`The file ${fileId} of session "${id}"`);
    files.push(count({ id: fileId, base64: Buffer.from(data).toString('base64') }));
  }
  return { format: 1, session, messages, runs, files };
}
