import type { FileSource } from '../../harness/models/files.ts';
import { readFile } from '../journal/files.ts';
import type { EffectContext } from '../runs/services.ts';
import { CorruptError } from '../stores/format.ts';
import { transcriptFold } from './transcript.ts';

/**
 * Gives nothing for a session without files. A lost file must not fail every later run of its session, so the
 * model is told of it and goes on.
 */
export function fileSourceOf(ctx: EffectContext): FileSource | undefined {
  const { services, state } = ctx;
  if (!ctx.viewOf(transcriptFold(services)).hasFiles) return undefined;
  const { store, logger, limits } = services;
  const sessionId = state.key.id;
  return {
    promptFileBytes: limits.promptFileBytes,
    async read({ id }) {
      const data = await readFile(store, sessionId, id).catch((error: unknown) => {
        if (!(error instanceof CorruptError)) throw error;
      });
      if (data) return { type: 'data', data: Buffer.from(data).toString('base64') };
      logger.warn({ sessionId, fileId: id }, 'A file is missing or damaged.');
      return undefined;
    },
  };
}
