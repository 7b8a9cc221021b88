// Reads a history, and finds the first promise that it breaks. It knows no state of any machine.
import type { LanguageModelV4Prompt } from '@ai-sdk/provider';
import type { StoredEvent } from '../../actors/api/events.ts';
import { messageOf } from '../../guardrails/errors.ts';
import type { Played, Sighting } from '../runtime/history.ts';
import type { Scenario } from '../tree/scenarios.ts';
import { sentenceOf } from '../tree/vocabulary.ts';
import { ExpectedCalls } from './calls.ts';
import { demand } from './demand.ts';
import { ExpectedEnding } from './ending.ts';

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

class Oracle {
  readonly #scenario: Scenario;
  readonly #calls: ExpectedCalls;
  readonly #endings = new Map<string, string>();
  #run: ExpectedEnding;
  #runId: string | undefined;
  #steer: string | undefined;
  #played: Played | undefined;
  #hasThawed = false;

  constructor(scenario: Scenario) {
    this.#scenario = scenario;
    this.#calls = new ExpectedCalls(scenario.budget);
    this.#run = new ExpectedEnding(scenario);
  }

  see(sighting: Sighting): void {
    const run = this.#run;
    switch (sighting.type) {
      case 'move':
        this.#played = sighting;
        if (!sighting.hasLanded) return;
        this.#steer = sighting.text ?? this.#steer;
        run.missesSteer ||= sighting.text !== undefined;
        run.onMove(sighting.move);
        return this.#calls.onMove(sighting.move, sighting.callId);
      case 'rule threw':
        if (sighting.hasLanded) run.terminal ??= 'policy_error';
        return;
      case 'asked':
        checkPairing(sighting.prompt);
        run.missesSteer = !JSON.stringify(sighting.prompt).includes(this.#steer ?? '');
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
      case 'died':
        if (sighting.heldLease) run.onCrash();
        if (!this.#played?.isAcknowledged) return;
        return demand(
          this.#played.hasLanded,
          `P4: it was acknowledged that ${sentenceOf(this.#played.move)}, and lost.`,
        );
      case 'thawed':
        this.#hasThawed = true;
        return;
      case 'outspent':
        this.#calls.reserved = this.#scenario.budget;
        return;
      case 'logged':
        throw new Error(`The runtime complained: ${sighting.message}`);
      case 'at rest':
        return this.#onRest(sighting);
    }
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
        return this.#calls.onRequest(event);
      case 'call.started':
        return this.#calls.onIntent(event);
      case 'call.ended':
        this.#calls.onEnded(event, this.#run);
        return this.#run.onCallEnded(event.tool, event.input, event.outcome);
      case 'compacted':
        return this.#run.onProgress();
      case 'run.ended':
        return this.#onEnded(event);
      default:
    }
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

  #onRest({ runs, budgetUsed, isWorking, applied }: Extract<Sighting, { type: 'at rest' }>): void {
    const { reserved } = this.#calls;
    demand(
      this.#hasThawed || budgetUsed === reserved,
      `P8: the budget counts ${budgetUsed} calls, not ${reserved}.`,
    );
    for (const run of runs) {
      const { id, status, requests, blockedOn } = run;
      demand(status === (this.#endings.get(id) ?? status), `P4: a run that had ended is now ${status}.`);
      demand(
        status !== 'running' || isWorking || blockedOn,
        'P9: the run does nothing, and does not say why.',
      );
      demand(status !== 'waiting' || requests.length > 0, 'P9: the run waits, and shows no request.');
      demand(!run.finishReason || requests.length === 0, 'P9: the run has ended, and still shows a request.');
      this.#calls.checkReceipt(run, applied, this.#hasThawed);
    }
  }
}

/** `seen` is how much of the history it took to break the promise. */
export function judge(
  scenario: Scenario,
  history: Sighting[],
): { problem: string; seen: number } | undefined {
  const oracle = new Oracle(scenario);
  for (const [at, sighting] of history.entries()) {
    try {
      oracle.see(sighting);
    } catch (error) {
      return { problem: messageOf(error), seen: at + 1 };
    }
  }
  return undefined;
}
