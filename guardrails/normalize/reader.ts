import type { Json, JsonObject } from '../types.ts';
import { clip } from '../wording.ts';

export type Reading =
  | { ok: true; value: Json; end: number }
  | { ok: false; problem: string; isCutOff: boolean };

export interface ReadOptions {
  /** Reads an integer that a double cannot hold as the string of its digits, for a schema to convert. */
  keepsDigits?: boolean;
}

/** The reader recurses, so it has a ceiling of its own, whatever limit a caller sets. */
const MAX_DEPTH = 512;

const SPACE = /\s*/y;
const BARE_KEY = /[\p{L}\p{N}_$-]+/uy;
const BARE_VALUE = /[\w.+-]+/y;
const UNESCAPED = { '"': /[^"\\]*/y, "'": /[^'\\]*/y };
const NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?$/i;
const INTEGER = /^(-?[1-9]\d*)(?:\.0+)?$/;
const HEX_BYTE = /x[\da-fA-F]{2}/y;
const CODE_UNIT = /u[\da-fA-F]{4}/y;

const WORDS = new Map<string, Json>(
  Object.entries({ true: true, false: false, null: null, True: true, False: false, None: null }),
);
const ESCAPES = new Map(
  Object.entries({ '"': '"', "'": "'", '\\': '\\', '/': '/', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t' }),
);

/** The number that this JSON literal stands for, unless a double would turn it into another. */
function exactNumber(literal: string): number | undefined {
  const number = Number(literal);
  if (!NUMBER.test(literal) || !Number.isFinite(number)) return undefined;
  if (Math.abs(number) <= Number.MAX_SAFE_INTEGER || /e/i.test(literal)) return number;
  const digits = number.toLocaleString('en-US', { useGrouping: false });
  return digits === literal.replace(/\.0+$/, '') ? number : undefined;
}

/**
 * Reads the value that begins at `start`, in one pass. Beyond JSON it takes only what has one reading:
 * single quotes, unquoted keys, Python's constants, raw newlines, trailing commas and comments. Repair
 * libraries also complete what was cut off, which turns a truncated path into a valid, shorter one.
 */
export function readValue(text: string, start: number, options: ReadOptions = {}): Reading {
  const reader = new Reader(text, start, options);
  try {
    return { ok: true, value: reader.value(1), end: reader.at };
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    const isCutOff = reader.at >= text.length;
    return { ok: false, problem: isCutOff ? 'it is cut off before its end' : error.message, isCutOff };
  }
}

/** Reads text that is one value and nothing else. */
export function readWhole(text: string, options?: ReadOptions): Reading {
  const reading = readValue(text, 0, options);
  if (!reading.ok || text.slice(reading.end).trim() === '') return reading;
  return { ok: false, problem: 'more text follows the value', isCutOff: false };
}

class Reader {
  readonly #text: string;
  readonly #options: ReadOptions;
  at: number;

  constructor(text: string, at: number, options: ReadOptions) {
    this.#options = options;
    this.#text = text;
    this.at = at;
  }

  value(depth: number): Json {
    const first = this.#peek();
    if (first === '"' || first === "'") return this.#string(first);
    if (first !== '{' && first !== '[') return this.#bareValue();
    if (depth > MAX_DEPTH) throw new SyntaxError('it is nested too many levels deep');
    return first === '{' ? this.#object(depth) : this.#members(']', () => this.value(depth + 1));
  }

  #object(depth: number): JsonObject {
    const entries = this.#members('}', (): [string, Json] => {
      const first = this.#peek();
      const key = first === '"' || first === "'" ? this.#string(first) : this.#take(BARE_KEY);
      if (key === undefined) throw this.#expected('a key');
      if (!this.#skip(':')) throw this.#expected('":"');
      return [key, this.value(depth + 1)];
    });
    // Unlike assignment, this makes `__proto__` an ordinary key.
    return Object.fromEntries(entries);
  }

  #members<Member>(closer: string, read: () => Member): Member[] {
    const members: Member[] = [];
    this.at += 1;
    while (!this.#skip(closer)) {
      members.push(read());
      if (!this.#skip(',') && this.#peek() !== closer) throw this.#expected(`"," or "${closer}"`);
    }
    return members;
  }

  #string(quote: '"' | "'"): string {
    const start = ++this.at;
    let decoded = this.#take(UNESCAPED[quote]) ?? '';
    const escapes = { known: false, unknown: false };
    while (this.#text[this.at] === '\\') {
      this.at += 1;
      const escaped = this.#escape();
      escapes[escaped === undefined ? 'unknown' : 'known'] = true;
      decoded += (escaped ?? '\\') + this.#take(UNESCAPED[quote]);
    }
    if (this.at >= this.#text.length) throw this.#expected('a closing quote');
    // Alone, the `\d` of a pattern is a backslash and a d. In `C:\new\dir`, nobody can say what `\n` is.
    if (escapes.known && escapes.unknown) {
      throw new SyntaxError(`the string at character ${start} has a backslash that is not escaped`);
    }
    this.at += 1;
    return decoded;
  }

  #escape(): string | undefined {
    // Python's `\x41` is a letter, and a pattern's is four characters.
    if (this.#take(HEX_BYTE)) throw this.#expected('a \\u escape or a doubled backslash, not \\x,');
    const unit = this.#take(CODE_UNIT);
    if (unit) return String.fromCharCode(Number.parseInt(unit.slice(1), 16));
    const escaped = ESCAPES.get(this.#text.charAt(this.at));
    if (escaped !== undefined) this.at += 1;
    return escaped;
  }

  #bareValue(): Json {
    const word = this.#take(BARE_VALUE);
    if (word === undefined) throw this.#expected('a value');
    const value = WORDS.has(word) ? WORDS.get(word) : exactNumber(word);
    if (value !== undefined) return value;
    const digits = this.#options.keepsDigits && INTEGER.exec(word)?.[1];
    if (digits) return digits;
    const fault = NUMBER.test(word) ? 'is too large for a number to hold exactly' : 'is not a JSON value';
    throw new SyntaxError(`${clip(word, 40)} ${fault}, so write it as a string`);
  }

  /** The next character that is not white space or part of a comment. */
  #peek(): string | undefined {
    for (;;) {
      this.#take(SPACE);
      if (this.#text.startsWith('//', this.at)) this.#skipPast('\n');
      else if (this.#text.startsWith('/*', this.at)) this.#skipPast('*/');
      else return this.#text[this.at];
    }
  }

  #skipPast(closer: string): void {
    const found = this.#text.indexOf(closer, this.at + 2);
    this.at = found === -1 ? this.#text.length : found + closer.length;
  }

  #skip(character: string): boolean {
    const isNext = this.#peek() === character;
    if (isNext) this.at += 1;
    return isNext;
  }

  #take(pattern: RegExp): string | undefined {
    const start = this.at;
    pattern.lastIndex = start;
    if (!pattern.test(this.#text)) return undefined;
    this.at = pattern.lastIndex;
    return this.#text.slice(start, this.at);
  }

  #expected(what: string): SyntaxError {
    return new SyntaxError(`expected ${what} at character ${this.at + 1}`);
  }
}
