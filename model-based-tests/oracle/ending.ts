// How a run must end: Recoverable, guarded or Terminal. Written from the manual's rules, and blind to the machines.
import type { Outcome } from '../../guardrails/types.ts';
import type { Question } from '../runtime/history.ts';
import type { Scenario } from '../tree/scenarios.ts';
import { type Move, REPLIES, RETRY, type ToolName } from '../tree/vocabulary.ts';
import { demand } from './demand.ts';

const CRASHES_ON_ONE_STEP = 5;
const REFUSED_ANSWERS = 3;
const SAME_RESULTS = 8;

export class ExpectedEnding {
  terminal: string | undefined;
  guard: string | undefined;
  isCancelled = false;
  isGateArmed = false;
  hasMutated = false;
  goal: 'open' | 'dropped' | undefined;
  /** The model's last prompt lacked the latest steer or correction. */
  missesNews = false;

  readonly #limits: Scenario['limits'];
  /** Each of an attempt's models has to fail. */
  readonly #mostFailures: number;
  readonly #results = new Map<string, number>();
  #said: 'answer' | 'question' | undefined;
  #question: Question | undefined;
  #open: ToolName[] = [];
  #steps = 0;
  #failingSteps = 0;
  #refusals = 0;
  #step = { crashes: 0, failures: 0, hasOverflowed: false };

  constructor({ limits, hasGoal, hasFallback }: Scenario) {
    this.#mostFailures = RETRY.attempts * (hasFallback ? 2 : 1);
    this.#limits = limits;
    this.goal = hasGoal && 'open';
  }

  /** Nothing while the run must go on. */
  get verdict(): string | undefined {
    if (this.terminal) return `failed / error / ${this.terminal}`;
    if (this.isCancelled) return 'cancelled / cancelled';
    if (this.guard) return `completed / stop / guarded / ${this.guard}`;
    return this.#said && `completed / stop / ${this.#said}`;
  }

  onMove({ type, tools = [] }: Move): void {
    if (REPLIES.includes(type)) this.#onReply(type, tools);
    if (type === 'cancel' || type === 'interrupt') this.isCancelled = true;
    if (type === 'halts') this.terminal ??= 'tool_terminal';
    // A steer gives the Planner a fresh start.
    if (type === 'steer') this.#failingSteps = 0;
    // If the explanation fails, the facts alone are the answer.
    if (type === 'badKey' && this.#question === 'plan') this.terminal ??= 'model_auth';
    if (type === 'busy' && ++this.#step.failures === this.#mostFailures)
      this.terminal ??= 'model_unavailable';
    if (type === 'away') this.terminal ??= 'model_unavailable';
    if (type === 'overflow') {
      if (this.#step.hasOverflowed) this.terminal ??= 'context_overflow';
      this.#step = { crashes: 0, failures: 0, hasOverflowed: true };
    }
  }

  onQuestion(question: Question): void {
    const { steps, recoveries, tokens = Infinity, usd = Infinity } = this.#limits;
    this.#question = question;
    if (this.#failingSteps >= recoveries) this.guard ??= 'recovery_exhausted';
    if (this.#steps >= steps) this.guard ??= 'step_limit';
    // Every reply costs at least a token, and each token a dollar.
    if (this.#steps >= tokens) this.guard ??= 'token_limit';
    if (this.#steps >= usd) this.guard ??= 'cost_limit';

    demand(!this.terminal, `P6: the model was asked after the Terminal failure ${this.terminal}.`);
    demand(!this.isCancelled && !this.#said, `The model was asked, and the run should be ${this.verdict}.`);
    if (question === 'explanation') demand(this.guard, 'P6: the answer is being guarded, for no reason.');
    else demand(!this.guard, `P6: the Planner went on, and the answer should be guarded (${this.guard}).`);
  }

  onCallEnded(tool: string, input: unknown, outcome: Outcome): void {
    this.#open = this.#open.filter((_, at) => at !== this.#open.indexOf(tool as ToolName));
    this.onProgress();
    if (outcome === 'succeeded' || outcome === 'simulated') this.#failingSteps = 0;
    if (outcome === 'denied') this.guard ??= 'policy_denied';
    if (outcome === 'blocked') this.guard ??= 'budget_exhausted';
    const result = JSON.stringify([tool, input, outcome]);
    const count = (this.#results.get(result) ?? 0) + 1;
    this.#results.set(result, count);
    if (count === SAME_RESULTS) this.guard ??= 'no_progress';
  }

  onMutation(): void {
    this.hasMutated = this.isGateArmed = true;
  }

  onProgress(): void {
    this.#step.crashes = 0;
  }

  /** A tool has rules of its own for crashes, and a guarded answer needs no model. */
  onCrash(): void {
    const [next] = this.#open;
    const isRetried = next ? next === 'retrieve' : !this.guard;
    if (isRetried && ++this.#step.crashes === CRASHES_ON_ONE_STEP) this.terminal ??= 'crash_loop';
  }

  #onReply(type: Move['type'], tools: ToolName[]): void {
    this.#steps++;
    this.#step = { crashes: 0, failures: 0, hasOverflowed: false };
    this.#open = tools;
    if (type === 'reflect') this.isGateArmed = false;
    if (type === 'closeGoal') this.goal = undefined;
    if (type === 'dropGoal') this.goal = 'dropped';
    // A step with calls is failing until one of them succeeds.
    if (type === 'calls' || type === 'empty' || type === 'badCall') this.#failingSteps++;
    else if (type !== 'ramble' && !this.missesNews) this.#onAnswer(type);
  }

  #onAnswer(type: Move['type']): void {
    const kind = type === 'question' ? 'question' : 'answer';
    const objection =
      (this.isGateArmed && 'reflection_missing') ||
      (kind === 'answer' && this.goal === 'open' && 'goals_open') ||
      (type === 'slip' && 'evaluation_failed');
    if (objection) {
      if (++this.#refusals === REFUSED_ANSWERS) this.guard ??= objection;
    } else if (kind === 'answer' && this.goal === 'dropped') {
      this.guard ??= 'goal_dropped';
    } else {
      this.#said = kind;
    }
  }
}
