// An image or a PDF for a model: the one check that each passes, whether a caller or a tool gave it.
import { hash } from 'node:crypto';
import { DetentError } from '../../guardrails/errors.ts';
import { quoted } from '../../guardrails/wording.ts';

export const PDF = 'application/pdf';
export const MEDIA_TYPES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp', PDF];

/** What the journal holds in place of a file's content. */
export interface FileInfo {
  /** The SHA-256 of the content. */
  id: string;
  name: string;
  mediaType: string;
  bytes: number;
  /** An estimate of what it takes of a model's window. */
  tokens: number;
}

export interface CheckedFile {
  file: FileInfo;
  base64: string;
}

/** Providers scale an image down to about this, and read a page both as text and as an image. */
const IMAGE_TOKENS = 1600;
const PAGE_TOKENS = 2500;
const BYTES_A_PAGE = 100_000;

/** What the content's first bytes say that it is. */
export async function mediaTypeOf(data: Uint8Array): Promise<string | undefined> {
  const { detectMediaType } = await import('@ai-sdk/provider-utils');
  return detectMediaType({ data });
}

export function idOfContent(data: Uint8Array): string {
  return hash('sha256', data, 'hex');
}

/** `data` is bytes, base64 or a `data:` URL. Throws a `DetentError` that names the file. */
export async function checkFile(
  given: { name: string; mediaType: string; data: Uint8Array | string },
  fileBytes: number,
): Promise<CheckedFile> {
  const { name } = given;
  const subject = `The file ${quoted(name)}`;
  const invalid = (why: string): DetentError => new DetentError('invalid_input', `${subject} ${why}`);

  const data = bytesOf(given.data);
  if (!data) throw invalid('is neither bytes nor base64. Give its content: no address is fetched.');
  if (data.length === 0) throw invalid('is empty.');
  if (data.length > fileBytes) {
    throw new DetentError(
      'too_large',
      `${subject} is ${data.length} bytes, past the limit of ${fileBytes}. Shrink it, or raise limits.fileBytes.`,
    );
  }
  const mediaType = given.mediaType.toLowerCase().replace(/;.*/, '').trim().replace('/jpg', '/jpeg');
  if (!MEDIA_TYPES.includes(mediaType)) {
    throw invalid(`has the type ${quoted(given.mediaType)}. Give one of ${MEDIA_TYPES.join(', ')}.`);
  }
  const found = await mediaTypeOf(data);
  if (found !== mediaType) {
    throw invalid(`has the type ${mediaType}, but its content is ${found ?? 'something else'}.`);
  }
  const tokens = mediaType === PDF ? pagesOf(data) * PAGE_TOKENS : IMAGE_TOKENS;
  return {
    file: { id: idOfContent(data), name, mediaType, bytes: data.length, tokens },
    base64: data.toString('base64'),
  };
}

/** A copy, so that the caller may reuse its buffer. Node's decoder skips what is not base64, so that is checked first. */
function bytesOf(data: Uint8Array | string): Buffer | undefined {
  if (typeof data !== 'string') return Buffer.from(data);
  const base64 = data.replace(/^data:[^,]*;base64,/, '');
  return /[^\w\s+/=-]/.test(base64) ? undefined : Buffer.from(base64, 'base64');
}

/** An estimate. A PDF that compresses its page objects is judged by its size. */
function pagesOf(pdf: Buffer): number {
  return pdf.toString('latin1').match(/\/Type\s*\/Page\b/g)?.length ?? Math.ceil(pdf.length / BYTES_A_PAGE);
}
