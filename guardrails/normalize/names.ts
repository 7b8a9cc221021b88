const NEAREST = 3;
/** Longer than any real name, so that a runaway one costs no more to compare. */
const COMPARED_LENGTH = 128;
const LEAST_LIKENESS = 0.2;
const TYPO_LIKENESS = 0.65;

/** The registered name that a model meant, once control tokens, white space and a namespace are off. */
export function resolveName(written: string, has: (name: string) => boolean): string | undefined {
  if (has(written)) return written;
  const [beforeTokens = ''] = written.split(/<[|｜/]/, 1);
  const bare = beforeTokens.trim();
  return [bare, bare.replace(/^functions[./]/, '').replace(/:\d+$/, '')].find((name) => has(name));
}

/** Up to three names that look like the written one, the closest first. They are hints, and never run. */
export function nearestNames(written: string, names: Iterable<string>): string[] {
  const wanted = pairsIn(written);
  return Array.from(names, (name) => ({ name, likeness: likeness(wanted, pairsIn(name)) }))
    .filter((candidate) => candidate.likeness >= LEAST_LIKENESS)
    .sort((a, b) => b.likeness - a.likeness)
    .slice(0, NEAREST)
    .map(({ name }) => name);
}

/** A name without its case and separators, so that `daily_cap` and `dailyCap` compare equal. */
export function foldName(name: string): string {
  return name.toLowerCase().replaceAll(/[\s_.-]/g, '');
}

/** The name that `written` is a misspelling of: in another case, or with a letter wrong or out of place. */
export function lookalikeOf(written: string, names: readonly string[]): string | undefined {
  const lettersOf = (name: string): string => foldName(name).split('').sort().join('');
  const [letters, pairs] = [lettersOf(written), pairsIn(written)];
  return nearestNames(written, names).find(
    (name) => lettersOf(name) === letters || likeness(pairs, pairsIn(name)) >= TYPO_LIKENESS,
  );
}

/** Pairs of letters survive a typo, another case and words in another order. */
function pairsIn(name: string): Set<string> {
  const letters = ` ${foldName(name.slice(0, COMPARED_LENGTH))} `;
  return new Set(Array.from({ length: letters.length - 1 }, (_, at) => letters.slice(at, at + 2)));
}

/** Dice's coefficient, from 0 to 1. */
function likeness(a: Set<string>, b: Set<string>): number {
  const shared = [...a].filter((pair) => b.has(pair));
  return (2 * shared.length) / (a.size + b.size);
}
