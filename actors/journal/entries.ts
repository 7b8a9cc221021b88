// The journal's format. Everything that grows with a session is here, and the rest is a view of it.
import type { Goal, Json, ReceiptLine, Tier } from '../../guardrails/types.ts';
import type { FileInfo } from '../../harness/files/file.ts';
import type { TokenUsage } from '../../harness/models/call.ts';
import type { Origin, Part } from '../../harness/models/history.ts';
import type { Frozen } from '../../harness/schemas/schema.ts';
import type { CallResult } from '../../harness/tools/evidence.ts';
import type { MemoEntries } from '../../harness/tools/memo.ts';
import type { Happening, StoredEvent } from '../api/events.ts';
import type { GoalInput, History } from '../api/inputs.ts';
import type { Evidence, Run } from '../api/shapes.ts';
import type { Transition } from '../api/workflow.ts';
import type { Connection, Spending } from '../stores/store.ts';
import { type JournalRecord as AnyRecord, type KernelEntry, readChunks } from './chunks.ts';

/** What Normalize made of one call. An invalid one has no digest, and never gets an actor. */
export interface FrozenCall extends Frozen {
  id: string;
  tool: string;
  readOnly: boolean;
  tier: Tier;
  digest?: string;
  /** Of the arguments as the model wrote them, if that differs. */
  writtenDigest?: string;
  /** Of the tool's schema and version, when the arguments were frozen. */
  fingerprint?: string;
  version?: string | number;
  retrieval?: true;
  /** It starts a child run. */
  delegates?: true;
  /** A plain promise actor's. Its machine decides what follows a failure, so the next call asks nobody. */
  leavesNoDoubt?: true;
  /** No model chose to make it, so a person who has rejected the same call may be asked again. */
  mayAskAgain?: true;
  /** No tool that the model could call has this name. */
  isUnknownTool?: true;
}

/** Which turns of the transcript give way, by the ids of their entries. */
export interface Compaction {
  /** Results up to here become previews. */
  previewThrough: number;
  /** Turns up to here become the notes, and Detent's own `facts` follow. The current run's requests stay. */
  summary?: { through: number; notes: string; facts: string };
  /** Every other result is cut to this. */
  resultChars?: number;
}

/** What a tool attached and noted before it suspended. */
export type SoFar = Pick<CallResult, 'artifacts' | 'memo'>;

/** What is needed to correct a write that ended without a result from the tool. In the index, under `late:<callId>`. */
export interface LateCall {
  runId: string;
  tool: string;
  attempt: number;
  /** The entry that ended it. */
  entryId: number;
  position: number;
  line: ReceiptLine;
  reserved?: Spending[];
  /** Its reservation went back to the budget. */
  released?: true;
  /** A person has settled it since it ended. A late result still outranks that. */
  isConfirmed?: true;
  /** A late result has settled it, and no other counts. */
  isSettled?: true;
}

export interface Cautions {
  /** Writes that may have applied. `isLasting` ones hold beyond the run. */
  doubts: { tool: string; text: string; callId: string; isLasting: boolean }[];
  /** The ids of the calls whose doubt a person has since seen. */
  seen: string[];
  /** The digests of the calls that a person rejected. */
  rejected: string[];
}

export type Bulk = Pick<Evidence, 'output' | 'artifacts'>;

/** What an event's entry holds for Detent alone, under `own`. */
interface Own {
  'call.started': { reserved?: Spending[]; /** Strangers can write its output. */ untrusted?: true };
  'call.ended': {
    /** Said to the model after the result. */
    notes?: string[];
    /** What `read_evidence` is called, if a user's tool has that name. */
    reader?: string;
    /** The field of the output that the model reads, in place of its JSON. */
    textField?: string;
    /** Equal for the same call with the same result. */
    resultHash?: string;
    /** Why the tool's next call must ask a person. */
    doubt?: string;
    /** No result of its own ever arrived, so a late one may still correct it. */
    awaitsLateResult?: true;
    /** Its reservation went back to the budget. */
    released?: true;
    /** How a child run that completed counts for goals and later writes, if its writes did not succeed as written. */
    countsAs?: 'failed' | 'simulated';
    /** It arms the ReflectGate. */
    arms?: true;
    /** The tool threw a `TerminalError`. */
    terminal?: true;
    /** The artifacts that the model is shown. */
    files?: FileInfo[];
    /** The key of the blob that holds its `Bulk`, if that was too large for the journal, and what the model read of it. */
    blob?: { key: string; shown: string };
    memo?: MemoEntries;
  };
  /** What the call's preview changed in the session's memo. */
  'request.opened': { memo: MemoEntries };
  /** `usage` is all that the child has used so far. */
  'child.changed': Pick<Run, 'agent' | 'requests' | 'usage'>;
  'call.suspended': SoFar;
  /** Absent in format 1, and from a child's correction. */
  'run.corrected': LateCall;
  'request.closed': { approvedBy: string[] };
  compacted: Compaction;
  'state.changed': { transitions: Transition[] };
}

type WithOwn<Event> = Event extends { type: keyof Own } ? Event & { own?: Own[Event['type']] } : Event;

/** Entries that are not events. */
type Internal =
  | {
      type: 'submitted';
      input: string;
      files?: FileInfo[];
      goals?: GoalInput[];
      digest: string;
      by?: string;
      labels?: Run['labels'];
    }
  /** `actions` lists what awaits a result: the calls, and the Planner's own actions. */
  | {
      type: 'replied';
      parts: Part[];
      origin?: Origin;
      actions: string[];
      calls: FrozenCall[];
      usage: TokenUsage;
      isCallAsText?: true;
      /** The tools that the model was shown, if they were chosen from more and differ from the last on record. */
      listedTools?: string[];
    }
  /** A workflow's machine made these calls. */
  | { type: 'frozen'; calls: FrozenCall[] }
  /** A model call that left no reply. `isStep` says that it was sent the transcript, and has ended. */
  | { type: 'spent'; usage: TokenUsage; isStep?: true }
  /** From here on, the run's prompts begin with the instructions and the tools in that blob. */
  | { type: 'prompted'; blobKey: string; tokens: number; toolUse: 'auto' | 'none' }
  /** The result of one of the Planner's own actions. */
  | { type: 'acknowledged'; actionId: string; text: string; found?: string[] }
  /** Detent tells the model something, at the next Planner step. A word on its last reply goes first. */
  | { type: 'noted'; text: string; isFirst?: true }
  /** What waited for the next Planner step joins the transcript. */
  | { type: 'joined' }
  | ({ type: 'edited'; callId: string; digest: string; fingerprint?: string } & Frozen)
  /** The provider refused the prompt as too long, which shows how much it takes. Format 1 names no `model`. */
  | { type: 'overflowed'; model?: string; windowTokens: number; isStated: boolean }
  /** The provider declined to answer, or filtered the prompt. */
  | { type: 'refused' }
  /** The text that the run will answer with, if Evaluate passes it. */
  | { type: 'drafted'; text: string; object?: Json }
  /** `finishCall` was accepted. The digest tells a repeat from a conflict. */
  | { type: 'finished'; callId: string; digest: string }
  /** That result came before the tool had suspended, and waits for it to. */
  | { type: 'kept'; callId: string; result: CallResult }
  /** Lines of a child's receipt that changed, at their places in this run's. */
  | { type: 'adopted'; lines: { position: number; line: ReceiptLine }[] }
  /** What a parent or a child knows that must hold a call back here too. */
  | ({ type: 'cautioned' } & Cautions)
  /** Untrusted content came from a parent, a child, or the preview of a simulated call. */
  | { type: 'tainted'; source: string }
  /** A message from before the session began. */
  | ({ type: 'imported' } & History[number])
  | Inherited
  | ({ type: 'forked' } & ForkedState)
  /** Its commit holds more of a fork's blobs. */
  | { type: 'copied' }
  | KernelEntry;

/** A record of the session that this one is a fork of. Its id is negative, and only gives its place in the order. */
interface Inherited {
  type: 'inherited';
  record: JournalRecord;
}

/** What a fork takes over of the control state. */
export interface ForkedState {
  /** Writes that may have applied, so that the fork does not repeat one unasked. */
  doubts: { tool: string; text: string; callId: string }[];
  usedTools: string[];
  listedTools: string[];
  previousRequest: string | undefined;
  carriedGoals: Goal[];
}

export type Entry =
  | WithOwn<Exclude<Happening, { type: 'goals' }>>
  | { type: 'goals'; goals: Goal[] }
  | Internal;

export type EntryOf<Type extends Entry['type']> = Extract<Entry, { type: Type }>;

export type JournalRecord = AnyRecord<Entry>;

/** The records after an id, a commit at a time, up to the journal's present end. */
export async function* readJournal(
  store: Connection,
  sessionId: string,
  after: number,
  chunksAPage?: number,
): AsyncGenerator<JournalRecord[]> {
  for await (const { records } of readChunks<Entry>(store, sessionId, after, chunksAPage)) yield records;
}

const INTERNAL: Record<Internal['type'], true> = {
  submitted: true,
  replied: true,
  frozen: true,
  spent: true,
  prompted: true,
  acknowledged: true,
  noted: true,
  joined: true,
  edited: true,
  overflowed: true,
  refused: true,
  drafted: true,
  finished: true,
  kept: true,
  cautioned: true,
  tainted: true,
  adopted: true,
  imported: true,
  inherited: true,
  forked: true,
  copied: true,
  moved: true,
  received: true,
};

function isInternal(entry: Entry): entry is Internal {
  return entry.type in INTERNAL;
}

/** An inherited record as it was written, or any other as it is. */
export function unwrapped(record: JournalRecord): JournalRecord {
  return record.entry.type === 'inherited' ? record.entry.record : record;
}

/** The call that an entry is about, if it is about one. */
export function callIdOf(entry: Entry): string | undefined {
  if ('request' in entry) return entry.request.callId;
  return 'callId' in entry ? entry.callId : undefined;
}

export function publicGoals(goals: readonly Goal[]): Omit<Goal, 'source' | 'evidenceBefore'>[] {
  return goals.map(({ source: _source, evidenceBefore: _before, ...goal }) => goal);
}

export function blobKeyOf({ entry }: JournalRecord): string | undefined {
  return entry.type === 'call.ended' ? entry.own?.blob?.key : undefined;
}

/** `bulk` is the content of the record's blob, if it has one. */
export function toEvent({ id, at, runId, entry }: JournalRecord, bulk?: Bulk): StoredEvent | undefined {
  if (isInternal(entry)) return undefined;
  const place = { id, type: entry.type, at: new Date(at).toISOString(), runId };
  if (entry.type === 'goals') return { ...place, type: 'goals', goals: publicGoals(entry.goals) };
  if (!('own' in entry)) return { ...place, ...entry };
  const { own: _own, ...happening } = entry;
  return { ...place, ...happening, ...bulk };
}
