import { isUtf8 } from 'node:buffer';
import { createRequire } from 'node:module';
import iconv from 'iconv-lite';
import type * as Jschardet from 'jschardet';

export interface Encoding {
  name: string;
  /** The text begins with a byte order mark, which a write must keep. */
  bom: boolean;
}

export const UTF8: Encoding = { name: 'UTF-8', bom: false };

// UTF-32LE's mark begins with UTF-16LE's, so it comes first.
const MARKED = ['UTF-8', 'UTF-32LE', 'UTF-32BE', 'UTF-16LE', 'UTF-16BE'].map((name) => ({
  name,
  mark: iconv.encode('\uFEFF', name),
}));
/** A few words give no candidate this much confidence. The choice is then between the two most common. */
const CONFIDENT = 0.1;
const COMMON = /^(Windows-1252|GB18030)$/;
const SAMPLE_BYTES = 64 * 1024;

/** The encoding of a file or of its beginning, or `undefined` for a binary. */
export function detectEncoding(bytes: Buffer): Encoding | undefined {
  const marked = MARKED.find(({ mark }) => mark.equals(bytes.subarray(0, mark.length)));
  if (marked) return { name: marked.name, bom: true };
  const mayBeBinary =
    bytes.subarray(0, SAMPLE_BYTES).includes(0) || bytes.toString('latin1', 0, 5) === '%PDF-';
  if (!mayBeBinary && isUtf8(bytes)) return UTF8;
  // The first character that tells encodings apart can follow any amount of ASCII.
  const from = mayBeBinary ? 0 : Math.max(0, bytes.findIndex((byte) => byte > 0x7f) - 1024);
  const sample = bytes.subarray(from, from + SAMPLE_BYTES);
  if (!mayBeBinary && isMostlyUtf8(sample)) return UTF8;

  // Its models take a tenth of a second to load, and most folders never need them.
  const { detectAll }: typeof Jschardet = createRequire(import.meta.url)('jschardet');
  const best = detectAll(sample, { minimumThreshold: 0 }).find(
    ({ encoding, confidence }) => confidence >= CONFIDENT || COMMON.test(encoding ?? ''),
  );
  if (best?.encoding === null) return undefined;
  const name = best?.encoding.toUpperCase().replace(/-([LB]E)$/, '$1') ?? 'ASCII';
  if (name !== 'ASCII' && iconv.encodingExists(name)) return { name, bom: false };
  return isUtf8(bytes) ? UTF8 : { name: 'WINDOWS-1252', bom: false };
}

/** One character that was cut in half must not turn all the others into a legacy encoding's. */
function isMostlyUtf8(sample: Buffer): boolean {
  const wide = sample.toString().match(/\P{ASCII}/gu) ?? [];
  return wide.length > 0 && wide.filter((character) => character === '\uFFFD').length <= wide.length / 4;
}

export function decode(bytes: Buffer, { name }: Encoding): string {
  return iconv.decode(bytes, name);
}

export function encode(text: string, { name, bom }: Encoding): Buffer {
  return iconv.encode(text, name, { addBOM: bom });
}

export function describeEncoding({ name, bom }: Encoding): string {
  return bom ? `${name} with BOM` : name;
}

/** The first character of `text` that the encoding cannot hold. */
export function firstUnencodable(text: string, { name }: Encoding): string | undefined {
  const survives = (part: string): boolean =>
    iconv.decode(iconv.encode(part, name), name, { stripBOM: false }) === part;
  return survives(text) ? undefined : [...new Set(text)].find((character) => !survives(character));
}
