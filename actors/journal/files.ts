// A session's files are blobs under the hash of their content, so each is stored once and goes with the session.
import { type CheckedFile, type FileInfo, idOfContent } from '../../harness/files/file.ts';
import type { KeptArtifact } from '../../harness/tools/artifacts.ts';
import { CorruptError } from '../stores/format.ts';
import type { Commit, Connection } from '../stores/store.ts';

type Blobs = Commit['blobs'];

export function fileKey(id: string): string {
  return `file:${id}`;
}

/** Adds the content to a commit's blobs, as it is: images and PDFs are compressed already. */
export function stageFile(blobs: Blobs, { file, base64 }: CheckedFile): FileInfo {
  const key = fileKey(file.id);
  if (!blobs.some((blob) => blob.key === key)) blobs.push({ key, bytes: Buffer.from(base64, 'base64') });
  return file;
}

/** The artifacts as the journal holds them: those that are files leave their content in a blob. */
export function stageArtifacts(blobs: Blobs, artifacts: readonly KeptArtifact[] = []): KeptArtifact[] {
  return artifacts.map((artifact) => {
    const { file, base64, ...label } = artifact;
    return file && base64 ? { ...label, file: stageFile(blobs, { file, base64 }) } : artifact;
  });
}

/** Nothing if the session has no such file. */
export async function readFile(
  store: Connection,
  sessionId: string,
  id: string,
): Promise<Uint8Array | undefined> {
  const data = await store.blob(sessionId, fileKey(id));
  if (data && idOfContent(data) !== id) throw new CorruptError(`The file ${id} of session "${sessionId}"`);
  return data;
}

/** The reverse of `stageArtifacts`, for whoever reads evidence. */
export function withContents(
  store: Connection,
  sessionId: string,
  artifacts: readonly KeptArtifact[],
): Promise<KeptArtifact[]> {
  return Promise.all(
    artifacts.map(async (artifact) => {
      const data = artifact.file && (await readFile(store, sessionId, artifact.file.id));
      return data ? { ...artifact, base64: Buffer.from(data).toString('base64') } : artifact;
    }),
  );
}
