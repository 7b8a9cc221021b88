import { z } from 'zod';
import { foldName } from './normalize/names.ts';
import type { Budget } from './types.ts';

/** Counter name to millionths of a unit. Whole numbers add exactly, so 0.1 and 0.2 fit a cap of 0.3. */
export type Counters = Record<string, number>;

export const DEFAULT_ACTIONS = 100;
const MICRO = 1_000_000;
const ACTIONS = 'actions';
const AMOUNT_PREFIX = 'amount:';
/** Doubles are exact up to here. A larger cap is lowered to it, and a larger charge is held just above it. */
const LARGEST_CAP = 9e15;

const calendars = new Map<string, Intl.DateTimeFormat>();

function calendarOf(timeZone: string): Intl.DateTimeFormat {
  let calendar = calendars.get(timeZone);
  if (!calendar) {
    calendar = new Intl.DateTimeFormat('en-US', {
      timeZone,
      year: 'numeric',
      month: '2-digit',
      day: '2-digit',
    });
    calendars.set(timeZone, calendar);
  }
  return calendar;
}

function isTimeZone(name: string): boolean {
  try {
    calendarOf(name);
    return true;
  } catch {
    return false;
  }
}

export const budgetSchema = z.strictObject({
  actions: z.number().nonnegative().optional(),
  amounts: z.record(z.string(), z.number().nonnegative()).optional(),
  timeZone: z.string().refine(isTimeZone, 'Expected an IANA time zone, such as Europe/Paris').optional(),
}) satisfies z.ZodType<Budget>;

/** The calendar day, as `YYYY-MM-DD`. */
export function dayOf(atMs: number, timeZone = 'UTC'): string {
  if (timeZone === 'UTC') return new Date(atMs).toISOString().slice(0, 10);
  const [month, day, year] = calendarOf(timeZone).format(atMs).split('/');
  return `${year}-${month}-${day}`;
}

/** Fifteen digits drop the noise of binary fractions, which would otherwise be rounded up as a real part. */
function toMicro(amount: number): number {
  return Number.isInteger(amount) ? amount * MICRO : Number((amount * MICRO).toPrecision(15));
}

/** The caps that an amount counts on. Case and separators are ignored, so `USD` counts on a cap on `usd`. */
export function capsNamed(amount: string, { amounts = {} }: Budget): string[] {
  return Object.keys(amounts).filter((cap) => foldName(cap) === foldName(amount));
}

/** What one call costs: an action, and what its tool `spends`. Rounded up, so that no spending is free. */
export function chargeOf(spends: Record<string, number> = {}, budget: Budget = {}): Counters {
  if (typeof spends !== 'object' || spends === null || Symbol.iterator in spends) {
    throw new Error('spends must return named amounts, such as { usd: 20 }.');
  }
  const charge: Counters = { [ACTIONS]: MICRO };
  for (const [name, amount] of Object.entries(spends)) {
    if (!Number.isFinite(amount) || amount < 0) {
      throw new Error(`The amount "${name}" must be a finite number, 0 or more, but is ${String(amount)}.`);
    }
    if (!name.isWellFormed()) throw new Error(`The name ${JSON.stringify(name)} holds half a character.`);
    if (amount === 0) continue;
    const caps = capsNamed(name, budget);
    for (const counter of (caps.length > 0 ? caps : [name]).map((cap) => AMOUNT_PREFIX + cap)) {
      charge[counter] = Math.min((charge[counter] ?? 0) + Math.ceil(toMicro(amount)), LARGEST_CAP + 1);
    }
  }
  return charge;
}

/** The most that each counter may reach in a day. An amount with no cap is absent. */
export function capsOf({ actions = DEFAULT_ACTIONS, amounts = {} }: Budget): Counters {
  const capAt = (amount: number): number => Math.min(Math.floor(toMicro(amount)), LARGEST_CAP);
  const caps: Counters = { [ACTIONS]: capAt(actions) };
  for (const [name, amount] of Object.entries(amounts)) caps[AMOUNT_PREFIX + name] = capAt(amount);
  return caps;
}

/** A sentence on the first cap that the charge would pass, if there is one. */
export function shortfall(charge: Counters, used: Counters, caps: Counters): string | undefined {
  for (const [counter, cost] of Object.entries(charge)) {
    const cap = caps[counter];
    const spent = used[counter] ?? 0;
    if (cap === undefined || spent + cost <= cap) continue;
    const share = `${spent / MICRO} of ${cap / MICRO}`;
    if (counter === ACTIONS) return `The daily budget is spent: ${share} actions are used.`;
    const name = counter.slice(AMOUNT_PREFIX.length);
    return `The daily budget for ${name} cannot cover ${cost / MICRO} more: ${share} is used.`;
  }
  return undefined;
}

/** Counters in the units that the budget was written in. */
export function usageOf(used: Counters): { actions: number; amounts: Record<string, number> } {
  const amounts = Object.entries(used)
    .filter(([counter]) => counter.startsWith(AMOUNT_PREFIX))
    .map(([counter, spent]) => [counter.slice(AMOUNT_PREFIX.length), spent / MICRO] as const);
  return { actions: (used[ACTIONS] ?? 0) / MICRO, amounts: Object.fromEntries(amounts) };
}
