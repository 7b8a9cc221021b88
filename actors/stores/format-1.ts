interface Persisted {
  value: string | Record<string, string>;
  context: Record<string, unknown>;
  children: Record<string, { src: string; snapshot: Persisted }>;
}

interface Converted extends Pick<Persisted, 'context'> {
  chart: string;
  version: 1;
  state: Persisted['value'];
  children: Record<string, Converted>;
}

function convert(chart: string, { value, context, children }: Persisted): Converted {
  const below = Object.entries(children).map(([id, { src, snapshot }]) => [id, convert(src, snapshot)]);
  return { chart, version: 1, state: value, context, children: Object.fromEntries(below) };
}

/** Format 1 stored XState's own persisted form of the session chart, with every chart at its first version. */
export function snapshotOfFormat1(document: object): { at: number; root: Converted } {
  const { at, tree } = document as { at: number; tree: Persisted };
  return { at, root: convert('session', tree) };
}

/** Format 1 reserved on one budget only, and had other names for two private fields of `call.ended`. */
export function upgradeEntry<Entry extends object>(entry: Entry): Entry {
  const { type, own } = entry as { type?: string; own?: Record<string, unknown> };
  if (type === 'call.started' && own) return { ...entry, own: { reserved: [own.reserved] } };
  if (type !== 'call.ended' || !own) return entry;
  const { sameness: resultHash, unheard: awaitsLateResult, ...rest } = own;
  return { ...entry, own: { ...rest, resultHash, awaitsLateResult } };
}
