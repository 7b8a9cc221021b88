// All that can happen around a session. The composed model and the real runtime are driven by the same moves.

export interface ToolKind {
  tier: 'low' | 'mid' | 'high';
  readOnly?: true;
  idempotent?: true;
  reconciles?: true;
  /** It has an `onCancel`. */
  cancellable?: true;
  /** It is another agent. */
  delegates?: true;
  shadowed?: true;
  /** It needs `TWO_PEOPLE`. */
  needsTwo?: true;
  /** Strangers can write its output. */
  untrusted?: true;
  rule?: 'denies' | 'throws';
}

const KINDS = {
  look: { tier: 'low', readOnly: true },
  retrieve: { tier: 'low', readOnly: true },
  note: { tier: 'low' },
  edit: { tier: 'mid' },
  put: { tier: 'mid', idempotent: true },
  ship: { tier: 'mid', reconciles: true },
  deploy: { tier: 'mid', cancellable: true },
  helper: { tier: 'low', readOnly: true, delegates: true },
  mail: { tier: 'mid', shadowed: true },
  pay: { tier: 'high' },
  wire: { tier: 'high', needsTwo: true },
  inbox: { tier: 'low', readOnly: true, untrusted: true },
  wipe: { tier: 'mid', rule: 'denies' },
  trap: { tier: 'mid', rule: 'throws' },
} satisfies Record<string, ToolKind>;

export type ToolName = keyof typeof KINDS;
export const TOOLS: Record<ToolName, ToolKind> = KINDS;

/** Such a call counts on the budget, and arms the ReflectGate. */
export function isWeighty(tool: ToolName): boolean {
  const { tier, readOnly, shadowed } = TOOLS[tool];
  return tier !== 'low' && !readOnly && !shadowed;
}

/** The writes after such a call in its reply rest on its success. */
export function mayWrite(tool: ToolName): boolean {
  return !TOOLS[tool].readOnly || TOOLS[tool].delegates === true;
}

export const AGENT = 'clerk';
export const SESSION = 'session';
export const LEASE_MS = 1000;
/** Of a tool, and of a suspension. */
export const TIMEOUT_MS = 60_000;
export const APPROVAL_TTL_MS = 3_600_000;
export const LONG_WAIT_MS = 3_600_000;
export const ESCALATE_MS = APPROVAL_TTL_MS / 2;
export const RETRY = { attempts: 2, baseMs: 20_000, maxMs: 20_000 };

export const TWO_PEOPLE = {
  quorum: 2,
  roles: ['support'],
  notStarter: true,
  escalate: { afterMs: ESCALATE_MS, roles: ['finance'] },
};

export const STARTER = 'starter';
const FIRST = { name: 'first', roles: ['support'] };
const SECOND = { name: 'second', roles: ['support'] };

/** Who makes each move on a call that needs two people. */
export const PEOPLE: Partial<Record<MoveType, typeof FIRST>> = {
  approve: FIRST,
  approvesAgain: FIRST,
  reject: FIRST,
  secondApproves: SECOND,
  secondAmends: SECOND,
  seniorApproves: { name: 'senior', roles: ['finance'] },
  starterApproves: { name: STARTER, roles: ['support'] },
};

/** P15, as the manual has it. */
export function isEligible(name: string, isEscalated: boolean | undefined): boolean {
  return name !== STARTER && (name !== 'senior' || isEscalated === true);
}

/** `#` stands for the call, by its place in the reply. */
const SENTENCES = {
  calls: 'the model calls',
  answer: 'the model answers',
  reflect: 'the model reflects, and answers',
  question: 'the model asks the user a question',
  slip: 'the model answers, citing evidence that does not exist',
  closeGoal: 'the model closes the goal, and answers',
  dropGoal: 'the model drops the goal, and answers',
  empty: 'the model replies with nothing',
  badCall: 'the model calls a tool that does not exist',
  ramble: 'the model thinks at such length that the context is crowded',
  explain: 'the model explains',
  summarize: 'the model summarizes the history',
  busy: 'the provider is overloaded',
  away: 'the provider asks for a wait of an hour',
  badKey: 'the provider refuses the key',
  overflow: 'the provider says that the prompt is too long',

  returns: '# returns',
  refuses: '# throws a ToolError',
  throws: '# is applied, and then throws',
  halts: '# throws a TerminalError',
  hangs: 'whatever tool is running hangs past its timeout',
  suspends: '# suspends',
  finishes: 'the result of # arrives from outside',
  finishFails: 'word arrives from outside that # failed, and applied nothing',
  finishesAgain: 'the same result of # arrives again',
  contradicts: 'a different result of # arrives',
  notified: 'the onCancel of # returns',
  foundApplied: 'reconcile finds # applied',
  foundNotApplied: 'reconcile finds # not applied',
  cannotTell: 'reconcile cannot tell of #',

  start: 'a person starts a run',
  interrupt: 'a person starts a run that interrupts',
  withdraw: 'a person cancels the queued run',
  approve: 'a person approves #',
  amend: 'a person edits and approves #',
  approvesAgain: 'the same person approves # again',
  secondApproves: 'a second person approves #',
  secondAmends: 'a second person edits and approves #',
  seniorApproves: 'someone whose role counts only after the escalation approves #',
  starterApproves: 'whoever started the run approves #',
  reject: 'a person rejects #',
  resolveApplied: 'a person says that # was applied',
  resolveNotApplied: 'a person says that # was not applied',
  steer: 'a person steers',
  pause: 'a person pauses',
  resume: 'a person resumes',
  cancel: 'a person cancels',
  end: 'a person ends the session',

  crash: 'the worker dies, and another takes over',
  restart: 'the worker closes in good order, and another takes over',
  leave: 'the last worker closes, and only a client remains',
  arrive: 'a worker starts',
  wait: 'the next deadline passes',
};

export type MoveType = keyof typeof SENTENCES;

export interface Move {
  type: MoveType;
  slot?: number;
  tools?: ToolName[];
  /** It happens to the child run. */
  inChild?: true;
  /** Of a late result: how its call had ended. */
  after?: string;
}

export const RESULTS: MoveType[] = ['finishes', 'finishFails'];

export const REPLIES: MoveType[] = [
  'calls',
  'answer',
  'reflect',
  'question',
  'slip',
  'closeGoal',
  'dropGoal',
  'empty',
  'badCall',
  'ramble',
];

export function sentenceOf({ type, slot = 0, tools, inChild }: Move): string {
  const sentence = `${inChild ? 'in the child, ' : ''}${SENTENCES[type].replace('#', `call ${slot + 1}`)}`;
  return tools ? `${sentence} ${tools.join(' and ')}` : sentence;
}
