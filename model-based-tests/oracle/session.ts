// The promises that hold within one session, whether its run is a root or a child.
import type { LanguageModelV4Prompt } from '@ai-sdk/provider';
import type { StoredEvent } from '../../actors/api/events.ts';
import type { Run } from '../../actors/api/shapes.ts';
import type { Outcome } from '../../guardrails/types.ts';
import type { Played, Rest, Sighting } from '../runtime/history.ts';
import type { Scenario } from '../tree/scenarios.ts';
import { SESSION, type ToolName, TOOLS } from '../tree/vocabulary.ts';
import { type Budget, ExpectedCalls } from './calls.ts';
import { demand } from './demand.ts';
import { ExpectedEnding } from './ending.ts';
import { ExpectedQuorum } from './people.ts';

function checkPairing(prompt: LanguageModelV4Prompt): void {
  const unanswered = new Set<string>();
  for (const { role, content } of prompt) {
    demand(role === 'tool' || unanswered.size === 0, 'P5: a call in the prompt has no result next to it.');
    for (const part of typeof content === 'string' ? [] : content) {
      if (part.type === 'tool-call') unanswered.add(part.toolCallId);
      if (part.type === 'tool-result')
        demand(unanswered.delete(part.toolCallId), 'P5: a result answers no call.');
    }
  }
  demand(unanswered.size === 0, 'P5: the last call in the prompt has no result.');
}

export class ExpectedSession {
  /** Of the session that its call of a helper opens. */
  readonly child: ExpectedSession | undefined;
  readonly #scenario: Scenario;
  readonly #calls: ExpectedCalls;
  readonly #endings = new Map<string, string>();
  /** By the id of each call that needs two people. */
  readonly #quorums = new Map<string | undefined, ExpectedQuorum>();
  #run: ExpectedEnding;
  #runId: string | undefined;
  /** Words of the latest steer or correction. */
  #news = '';
  #played: Played | undefined;
  #hasThawed = false;

  constructor(scenario: Scenario, budget: Budget) {
    this.child = scenario.child && new ExpectedSession(scenario.child, budget);
    this.#scenario = scenario;
    this.#calls = new ExpectedCalls(budget);
    this.#run = new ExpectedEnding(scenario);
  }

  see(sighting: Sighting): void {
    const run = this.#run;
    switch (sighting.type) {
      case 'move':
        this.#played = sighting;
        this.#quorums.get(sighting.callId)?.onMove(sighting);
        if (!sighting.hasLanded) return;
        if (sighting.text) this.#onNews(sighting.text);
        run.onMove(sighting.move);
        if (this.child && run.isCancelled) this.child.#run.isCancelled = true;
        return this.#calls.onMove(sighting.move, sighting.callId);
      case 'rule threw':
        if (sighting.hasLanded) run.terminal ??= 'policy_error';
        return;
      case 'asked':
        checkPairing(sighting.prompt);
        run.missesNews = !JSON.stringify(sighting.prompt).includes(this.#news);
        return run.onQuestion(sighting.question);
      case 'streamed':
        return demand(
          !run.isGateArmed && !run.goal,
          'P7: text was streamed that may not leave as an answer.',
        );
      case 'executed':
        return this.#calls.onExecution(sighting.callId, sighting.tool, sighting.input);
      case 'committed':
        return this.#onEvent(sighting.event);
      case 'notified':
        return this.#calls.onNotified(sighting.callId, run);
      case 'died':
        if (sighting.leases.some((id) => (id !== SESSION) === !!this.#scenario.isChild)) run.onCrash();
        return this.child?.see(sighting);
      case 'thawed':
        this.#hasThawed = true;
        return this.child?.see(sighting);
      case 'at rest':
        this.#calls.checkResults();
        for (const each of sighting.runs)
          if (!each.parent === !this.#scenario.isChild) this.#onRest(each, sighting);
        return this.child?.see(sighting);
      default:
    }
  }

  #onNews(words: string): void {
    this.#news = words;
    this.#run.missesNews = true;
  }

  #onEvent(event: StoredEvent): void {
    demand(
      !this.#hasThawed || event.type === 'run.corrected',
      `A worker with no lease committed ${event.type}.`,
    );
    switch (event.type) {
      case 'run.started':
        this.#runId = event.runId;
        this.#run = new ExpectedEnding(this.#scenario);
        return;
      case 'request.opened':
        if (TOOLS[event.request.tool as ToolName].needsTwo && !this.#quorums.has(event.request.callId))
          this.#quorums.set(event.request.callId, new ExpectedQuorum());
        return this.#calls.onRequest(event);
      case 'request.escalated':
        return this.#quorums.get(event.request.callId)?.onEscalated(event);
      case 'call.started':
        this.#quorums.get(event.callId)?.onIntent();
        if (this.child && event.tool === 'helper') this.child.#calls.isTainted = this.#calls.isTainted;
        return this.#calls.onIntent(event);
      case 'call.ended':
        this.#calls.onEnded(event, this.#run, event.tool === 'helper' ? this.#collectChild() : undefined);
        return this.#run.onCallEnded(event.tool, event.input, event.outcome);
      case 'call.suspended':
        return this.#calls.onSuspended(event);
      case 'run.corrected':
        if (event.outcome !== this.#calls.outcomeOf(event.callId)) this.#onNews('Correction to');
        return this.#calls.onCorrected(event);
      case 'compacted':
        return this.#run.onProgress();
      case 'run.ended':
        return this.#onEnded(event);
      default:
    }
  }

  /** The outcome of the call that started the child. A parent answers for what its child changed. */
  #collectChild(): Outcome | undefined {
    if (!this.child || this.child.#runId === undefined) return undefined;
    demand(this.child.#endings.size > 0, 'P13: the call of helper ended before its child did.');
    const { hasMutated, verdict = '' } = this.child.#run;
    if (hasMutated) this.#run.onMutation();
    this.#calls.isTainted ||= this.child.#calls.isTainted;
    // The writes after a child's call rest on all that the child was to do.
    if (this.child.#calls.hasSetback || verdict.endsWith('question')) this.#calls.noteSetback(0);
    if (/answer$|question$/.test(verdict)) return 'succeeded';
    return this.#run.isCancelled ? 'cancelled' : 'failed';
  }

  #onEnded(event: Extract<StoredEvent, { type: 'run.ended' }>): void {
    const { runId, status, finishReason, outputKind, guardReason, error, output } = event;
    const ending = [status, finishReason, outputKind, guardReason, error?.code].filter(Boolean).join(' / ');
    const isWithdrawn = runId !== this.#runId && this.#played?.move.type === 'withdraw';
    const expected = isWithdrawn ? 'cancelled / cancelled' : this.#run.verdict;
    const { isGateArmed, goal } = this.#run;
    demand(outputKind !== 'answer' || (!isGateArmed && !goal), 'P7: a plain answer left too early.');
    demand(
      ending === expected,
      `P6: the run ended as ${ending}, and should ${expected ? `be ${expected}` : 'go on'}.`,
    );
    demand((status === 'completed') === Boolean(output), `P6: a ${status} run has the output ${output}.`);
    this.#endings.set(runId, status);
  }

  #onRest(run: Run, rest: Rest): void {
    const { id, status, requests, blockedOn, parent } = run;
    demand(status === (this.#endings.get(id) ?? status), `P4: a run that had ended is now ${status}.`);
    demand(
      status !== 'running' || rest.isWorking[parent ? 'child' : 'parent'] || blockedOn,
      'P9: the run does nothing, and does not say why.',
    );
    demand(
      status !== 'waiting' || requests.length > 0 || blockedOn,
      'P9: the run waits, and does not say for what.',
    );
    demand(!run.finishReason || requests.length === 0, 'P9: the run has ended, and still shows a request.');
    this.#calls.checkReceipt(run, rest, this.#hasThawed);
  }
}
