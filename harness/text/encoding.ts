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

/** A few words give no candidate this much confidence. The choice is then between the two most common. */
const CONFIDENT = 0.1;
const COMMON = /^(WINDOWS-1252|GB18030)$/;
const SAMPLE_BYTES = 64 * 1024;

/** The encoding of a file or of its beginning, or `undefined` for a binary. */
export function detectEncoding(bytes: Buffer): Encoding | undefined {
  const mayBeBinary =
    bytes.subarray(0, SAMPLE_BYTES).includes(0) || bytes.toString('latin1', 0, 5) === '%PDF-';
  const name = !mayBeBinary && isUtf8(bytes) ? UTF8.name : guess(bytes, mayBeBinary);
  if (name === undefined) return undefined;
  return { name, bom: iconv.decode(bytes.subarray(0, 4), name, { stripBOM: false }).startsWith('\uFEFF') };
}

function guess(bytes: Buffer, mayBeBinary: boolean): string | undefined {
  // The first character that tells encodings apart can follow any amount of ASCII.
  const from = mayBeBinary ? 0 : Math.max(0, bytes.findIndex((byte) => byte > 0x7f) - 1024);
  const sample = bytes.subarray(from, from + SAMPLE_BYTES);
  if (!mayBeBinary && isMostlyUtf8(sample)) return UTF8.name;

  // Its models are slow to load, and most folders never need them.
  const { detectAll }: typeof Jschardet = createRequire(import.meta.url)('jschardet');
  const candidates = detectAll(sample, { minimumThreshold: 0 }).flatMap(({ encoding, confidence }) => {
    const name = iconvName(encoding ?? '', bytes);
    return iconv.encodingExists(name) ? { name, isLikely: confidence >= CONFIDENT || COMMON.test(name) } : [];
  });
  return (candidates.find(({ isLikely }) => isLikely) ?? candidates[0])?.name;
}

/** jschardet leaves the byte order out of the name of a marked file, and a write has to keep it. */
function iconvName(detected: string, bytes: Buffer): string {
  const name = detected.toUpperCase().replace(/-([LB]E)$/, '$1');
  if (name === 'ASCII' || name === 'UTF-8-SIG') return UTF8.name;
  return /^UTF-(16|32)$/.test(name) ? name + (bytes[0] === 0xff ? 'LE' : 'BE') : name;
}

/** jschardet rules UTF-8 out at one bad byte, which would garble all of a log in which a write was cut short. */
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
