import { lookalikeOf } from './normalize/names.ts';
import { quoted } from './wording.ts';

/** The keys of `given` that have a value and are not among `known`. */
export function unknownKeys(given: object, known: readonly string[]): string[] {
  return Object.entries(given).flatMap(([key, value]) =>
    value === undefined || known.includes(key) ? [] : key,
  );
}

const warned = new Set<string>();

/** Warns once in a process of each unknown option, for a function that is called often and has no logger. */
export function warnOfUnknownOptions(owner: string, given: object, known: readonly string[]): void {
  for (const message of unknownKeys(given, known).map((key) => ignoredOption(owner, key, known))) {
    if (warned.has(message)) continue;
    warned.add(message);
    console.warn(`detent: ${message}`);
  }
}

/** The warning for an option that `owner` does not have, with the option that was probably meant. */
export function ignoredOption(owner: string, key: string, known: readonly string[]): string {
  const meant = lookalikeOf(key, known);
  return `${owner} has no option ${quoted(key)}, and ignores it.${meant ? ` Did you mean ${meant}?` : ''}`;
}
