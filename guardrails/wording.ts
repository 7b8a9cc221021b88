const LISTED_FAULTS = 5;

/** Something that a schema refused. A Standard Schema's issue is one. */
export interface Fault {
  path?: readonly (PropertyKey | { key: PropertyKey })[];
  message: string;
}

/** The text on one line, cut to `length` characters. */
export function clip(text: string, length: number): string {
  const kept = text.length > length ? `${text.slice(0, length - 1).toWellFormed()}…` : text;
  return kept.replaceAll(/\s+/g, ' ');
}

/** An id or a name for an error message. It came from a caller, so it may be long, or not text at all. */
export function quoted(id: unknown): string {
  return JSON.stringify(String(id).slice(0, 200));
}

/** The first `most` items, then how many were left out. */
export function abridge<Item>(items: readonly Item[], most: number, show: (item: Item) => string): string[] {
  const shown = items.slice(0, most).map(show);
  return items.length > most ? [...shown, `and ${items.length - most} more`] : shown;
}

/** A short account of faults that names the field of each. */
export function describeFaults(faults: readonly Fault[]): string {
  const lines = abridge(faults, LISTED_FAULTS, ({ path = [], message }) => {
    const keys = Array.from(path, (step) => String(typeof step === 'object' ? step.key : step));
    const field = clip(keys.join('.'), 80);
    return field ? `${field}: ${clip(message, 200)}` : clip(message, 200);
  });
  return lines.join('; ');
}
