// The transcript is a fold of the journal, but what precedes it in a prompt comes from the agent's code, which
// changes. So that part is stored, and `diagnostics.prompt` can show a step as it was sent.
import type { Exposure } from '../../harness/planner/exposure.ts';
import type { Prompt } from '../api/diagnostics.ts';
import { blobOf } from '../journal/blobs.ts';
import { activeRun } from '../runs/active-run.ts';
import type { Transaction } from '../runs/services.ts';
import type { Commit } from '../stores/store.ts';
import type { PromptPrefix } from './prompt-prefix.ts';

export type StoredPrefix = Pick<Prompt, 'system' | 'tools'>;

/** Most agents send every run the same prefix, which is then hashed and compressed once. */
const latest = new WeakMap<Exposure, { system: string; blob: Commit['blobs'][number] }>();

/** Call it before the entry that says how the model call ended. It writes only what has changed in this run. */
export function recordPrompt(
  tx: Transaction,
  { system, exposure, tokens }: PromptPrefix,
  toolUse: Prompt['toolUse'],
): void {
  let kept = latest.get(exposure);
  if (kept?.system !== system) {
    const blob = blobOf({ system, tools: exposure.tools } satisfies StoredPrefix);
    latest.set(exposure, (kept = { system, blob }));
  }
  const { prompted } = activeRun(tx);
  const isNew = prompted?.blobKey !== kept.blob.key;
  if (isNew) tx.staged.blobs.push(kept.blob);
  if (isNew || prompted?.toolUse !== toolUse)
    tx.write({ type: 'prompted', blobKey: kept.blob.key, tokens, toolUse });
}
