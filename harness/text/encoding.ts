import { isUtf8 } from 'node:buffer';
import { analyse } from 'chardet';
import iconv from 'iconv-lite';

export interface Encoding {
  name: string;
  bom: boolean;
}

export const UTF8: Encoding = { name: 'UTF-8', bom: false };

// UTF-32LE's mark begins with UTF-16LE's, so it comes first.
const MARKS = Object.entries({
  'UTF-8': 'efbbbf',
  'UTF-32LE': 'fffe0000',
  'UTF-32BE': '0000feff',
  'UTF-16LE': 'fffe',
  'UTF-16BE': 'feff',
});
const MULTI_BYTE = /^(Shift_JIS|Big5|EUC-JP|EUC-KR)$/;
const OTHER_ALPHABETS = /^(windows-125[1356]|KOI8-R|ISO-8859-[5678])$/;
const SAMPLE_BYTES = 16 * 1024;
const REPLACEMENT = '\uFFFD';

/** The encoding of a file or of its beginning, or `undefined` for a binary. */
export function detectEncoding(bytes: Buffer): Encoding | undefined {
  const start = bytes.toString('hex', 0, 4);
  const marked = MARKS.find(([, mark]) => start.startsWith(mark));
  if (marked) return { name: marked[0], bom: true };
  const name = unmarkedEncoding(bytes);
  return name === undefined ? undefined : { name, bom: false };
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

function unmarkedEncoding(bytes: Buffer): string | undefined {
  const head = bytes.subarray(0, SAMPLE_BYTES);
  if (head.toString('latin1', 0, 5) === '%PDF-') return undefined;
  if (head.includes(0)) {
    // A crash can leave a stray NUL in a log.
    const isText = isProse(head.toString('latin1')) && isUtf8(bytes);
    return unmarkedUtf16(head) ?? (isText ? 'UTF-8' : undefined);
  }
  if (isUtf8(bytes)) return 'UTF-8';
  if (!isProse(head.toString('latin1'))) return undefined;
  // The telling bytes can come after any amount of ASCII.
  const from = Math.max(0, bytes.findIndex((byte) => byte > 0x7f) - 64);
  const sample = bytes.subarray(from, from + SAMPLE_BYTES);
  return isDamagedUtf8(sample) ? 'UTF-8' : legacyEncoding(sample);
}

/** Spaces, digits and line ends leave their zeros on one side of each pair of bytes. */
function unmarkedUtf16(head: Buffer): string | undefined {
  const zerosAt = (side: number): number => head.filter((byte, at) => byte === 0 && at % 2 === side).length;
  const [even, odd] = [zerosAt(0), zerosAt(1)];
  const zeros = Math.max(even, odd);
  if (zeros < 4 * Math.min(even, odd) || zeros < head.length / 50 || head.length % 2 === 1) return undefined;
  const name = odd > even ? 'UTF-16LE' : 'UTF-16BE';
  const text = iconv.decode(head, name);
  const isWhole = text.isWellFormed() || text.slice(0, -1).isWellFormed();
  return isWhole && isProse(text) && !text.includes('\0') ? name : undefined;
}

function isProse(text: string): boolean {
  // oxlint-disable-next-line no-control-regex -- control characters are what is counted
  return count(text, /[\x00-\x08\x0e-\x19\x1c-\x1f]/g) <= text.length / 50;
}

function isDamagedUtf8(sample: Buffer): boolean {
  const text = iconv.getDecoder('UTF-8').write(sample);
  const damaged = count(text, /\uFFFD/g);
  const sound = count(text, /\P{ASCII}/gu) - damaged;
  return sound > 0 && sound >= 3 * damaged;
}

/** chardet needs a paragraph to be sure. On less, the choice is between GBK and Windows-1252. */
function legacyEncoding(sample: Buffer): string {
  const fits = (name: string): boolean => !iconv.getDecoder(name).write(sample).includes(REPLACEMENT);
  const [best] = analyse(sample);
  const likely = best && best.confidence > 25 ? best.name : '';
  const raw = sample.toString('latin1');
  const inRuns = count(raw, /[\x80-\xff](?=[\x80-\xff])/g) > count(raw, /[\x80-\xff]/g) / 3;
  if (MULTI_BYTE.test(likely) && fits(likely) && (inRuns || likely === 'Shift_JIS')) return likely;
  if (likely === 'GB18030' ? inRuns : looksChinese(raw)) {
    const chinese = ['GBK', 'GB18030'].find(fits);
    if (chinese) return chinese;
  }
  return OTHER_ALPHABETS.test(likely) && inRuns ? likely : 'Windows-1252';
}

/** Most pairs are common hanzi or punctuation, and are not just two accents within a word ("AÇÃO"). */
function looksChinese(raw: string): boolean {
  const pairs = raw.replace(/[a-z][\x80-\xff]{2}(?=[a-z])/gi, '').match(/[\x80-\xff][^]/g) ?? [];
  const common = pairs.filter((pair) => /[\xa1-\xa3\xb0-\xd7][\xa1-\xfe]/.test(pair));
  return common.length > pairs.length * 0.6;
}

function count(text: string, pattern: RegExp): number {
  return text.match(pattern)?.length ?? 0;
}
