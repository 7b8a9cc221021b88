import { stem } from 'porter2';
import { eng } from 'stopword';

const STOP_WORDS = new Set(eng);
/** Longer than any word: a hash or an encoded blob, which has no stem. */
const LONGEST_WORD = 40;

/** Scripts that put no spaces between words, or that glue particles to them. */
const UNSPACED = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}ー\p{sc=Hangul}\p{sc=Thai}`;
/** Pieces are bounded so that a huge word cannot overflow the stack of the regular expression. */
const PIECES = new RegExp(
  String.raw`([${UNSPACED}]{1,1000})|(?:(?![${UNSPACED}])[\p{L}\p{M}]){1,1000}|\p{N}{1,1000}`,
  'gu',
);
/** Between `get` and `User`, and between `HTTP` and `Server`; not inside `URLs`. */
const CAMEL_HUMP = /(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/u;
const ACCENTS = /[\u0300-\u036f]/g;

/**
 * The search terms of a text, in order and with repeats. English is stemmed and loses its stop
 * words, names are split into words, and Chinese, Japanese, Korean and Thai become bigrams.
 *
 * This module loads its word lists, so import it lazily.
 *
 * @example
 * terms('listOpenOrders for 退款单'); // ['list', 'open', 'order', 'listopenord', '退款', '款单']
 */
export function terms(text: string): string[] {
  const found: string[] = [];
  for (const [piece, unspaced] of text.normalize('NFKC').matchAll(PIECES)) {
    found.push(...(unspaced ? bigrams(unspaced) : words(piece)));
  }
  return found;
}

function bigrams(run: string): string[] {
  const characters = Array.from(run);
  if (characters.length === 1) return characters;
  return characters.slice(1).map((character, index) => characters[index] + character);
}

function words(piece: string): string[] {
  const parts = piece.split(CAMEL_HUMP);
  // The whole is kept too, so that "github" finds "GitHub".
  if (parts.length > 1) parts.push(piece);
  return parts
    .map((part) => part.toLowerCase().normalize('NFD').replace(ACCENTS, ''))
    .filter((word) => word !== '' && !STOP_WORDS.has(word))
    .map((word) => (word.length > LONGEST_WORD ? word : stem(word)));
}
