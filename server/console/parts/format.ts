const UNITS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
] as const;

const relative = new Intl.RelativeTimeFormat('en');

/** `timed_out` and `isOutOfSteps` as plain words. */
export function words(name: string): string {
  return name
    .replace(/(?<=[a-z])(?=[A-Z])/g, ' ')
    .replaceAll('_', ' ')
    .toLowerCase();
}

export function sentenceCase(name: string): string {
  return words(name).replace(/^./, (first) => first.toUpperCase());
}

export function figure(value: number): string {
  return value.toLocaleString('en', { maximumFractionDigits: 6 });
}

export function counted(count: number, noun: string): string {
  return `${figure(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export function listed(names: string[], type: Intl.ListFormatType = 'conjunction'): string {
  return new Intl.ListFormat('en-GB', { type }).format(names);
}

/** As the filters take them: `customer:c_88`. */
export function labelsOf(run: { labels?: Record<string, string> } | undefined): string[] {
  return Object.entries(run?.labels ?? {}).map(([key, value]) => `${key}:${value}`);
}

/** Arguments on one line. */
export function gistOf(input: unknown): string {
  if (typeof input === 'string') return input;
  if (typeof input !== 'object' || input === null) return JSON.stringify(input) ?? '';
  return Object.entries(input)
    .map(([name, value]) => `${name}: ${JSON.stringify(value)}`)
    .join(', ');
}

/** One model call can cost a fraction of a cent, so a sum under a dollar has four decimals. */
export function dollars(usd: number): string {
  const minimumFractionDigits = usd > 0 && usd < 1 ? 4 : 2;
  return usd.toLocaleString('en', { style: 'currency', currency: 'USD', minimumFractionDigits });
}

export function byteSize(bytes: number): string {
  return bytes < 1e6 ? `${Math.ceil(bytes / 1000)} kB` : `${figure(Math.round(bytes / 1e5) / 10)} MB`;
}

const SPANS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['min', 60_000],
  ['s', 1000],
] as const;

/** Such as `420 ms`, `1.5 s` or `2 h 5 min`. */
export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  const [larger, smaller] = SPANS.slice(SPANS.findIndex(([, size]) => ms >= size));
  if (!larger || !smaller) return `${Math.floor(ms / 100) / 10} s`;
  return `${Math.floor(ms / larger[1])} ${larger[0]} ${Math.floor((ms % larger[1]) / smaller[1])} ${smaller[0]}`;
}

export function fromNow(instant: string): string {
  const ms = Date.parse(instant) - Date.now();
  const unit = UNITS.find(([, size]) => Math.abs(ms) >= size);
  if (unit) return relative.format(Math.round(ms / unit[1]), unit[0]);
  return ms > 2000 ? relative.format(Math.round(ms / 1000), 'second') : 'just now';
}

/** A deadline can be days away, and then the time of day alone would mislead. */
export function deadlineTime(instant: string): string {
  const date = new Date(instant);
  if (date.toDateString() === new Date().toDateString()) return clockTime(instant);
  return date.toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'short', hourCycle: 'h23' });
}

export function clockTime(instant: string): string {
  return new Date(instant).toLocaleTimeString(undefined, { hourCycle: 'h23' });
}
