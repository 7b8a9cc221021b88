import { messageOf } from '../../guardrails/errors.ts';
import { clip, quoted } from '../../guardrails/wording.ts';
import { checkFile, type FileInfo } from '../files/file.ts';
import type { Artifact } from './tool.ts';

export interface ArtifactLimits {
  resultBytes: number;
  fileBytes: number;
  filesPerInput: number;
  fileBytesPerInput: number;
}

/** One that was attached with `show` has either `file`, or the `error` for which it is not shown. */
export type KeptArtifact = Omit<Artifact, 'show'> & { file?: FileInfo; error?: string };

const NAME_CHARS = 200;

/** A call's artifacts. `attach` never throws, since the tool may have acted: past a limit, an artifact keeps only its name. */
export class Artifacts {
  readonly #limits: ArtifactLimits;
  readonly #kept: Promise<KeptArtifact>[] = [];
  #bytesLeft: number;
  #files = 0;
  #fileBytes = 0;

  constructor(limits: ArtifactLimits) {
    this.#limits = limits;
    this.#bytesLeft = limits.resultBytes;
  }

  kept(): Promise<KeptArtifact[]> {
    return Promise.all(this.#kept);
  }

  readonly attach = (artifact: Artifact): void => {
    const text = (field: Exclude<keyof Artifact, 'show'>): string | undefined =>
      typeof artifact?.[field] === 'string' ? artifact[field] : undefined;
    const label = { name: text('name') ?? 'artifact', mediaType: text('mediaType'), uri: text('uri') };
    const described = { ...label, text: text('text') };
    if (artifact?.show === true && this.#fits(described)) {
      this.#kept.push(this.#asFile(described, text('base64')));
      return;
    }
    const kept = [
      { ...described, base64: text('base64') },
      { ...label, text: 'Not stored: it is past limits.resultBytes.' },
    ].find((candidate) => this.#fits(candidate));
    if (kept) this.#kept.push(Promise.resolve(kept));
  };

  /** Takes its room, if there is any. */
  #fits(artifact: KeptArtifact): boolean {
    const bytes = Buffer.byteLength(JSON.stringify(artifact));
    if (bytes > this.#bytesLeft) return false;
    this.#bytesLeft -= bytes;
    return true;
  }

  async #asFile(label: KeptArtifact, data = ''): Promise<KeptArtifact> {
    const name = clip(label.name, NAME_CHARS);
    // The model is not shown it, but the evidence keeps it as any other artifact.
    const past = (limit: keyof ArtifactLimits): KeptArtifact => ({
      ...label,
      ...(this.#fits({ name: '', base64: data }) && { base64: data }),
      error: `The file ${quoted(name)} is past limits.${limit}, which is ${this.#limits[limit]}.`,
    });
    const { fileBytes, filesPerInput, fileBytesPerInput } = this.#limits;
    if (++this.#files > filesPerInput) return past('filesPerInput');
    try {
      const checked = await checkFile({ name, mediaType: label.mediaType ?? '', data }, fileBytes);
      if (this.#fileBytes + checked.file.bytes > fileBytesPerInput) return past('fileBytesPerInput');
      this.#fileBytes += checked.file.bytes;
      return { ...label, ...checked };
    } catch (error) {
      return { ...label, error: messageOf(error) };
    }
  }
}
