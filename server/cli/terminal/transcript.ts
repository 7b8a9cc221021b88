import { stripVTControlCharacters } from 'node:util';
import type { Run, RunEvent } from 'detent';
import { stateText } from '../../wording.ts';
import { callLines, callTitle, goalLines, receiptCard, reflectCard, thinkCard, usageLine } from './cards.ts';
import type { Screen } from './screen.ts';
import { Speech } from './speech.ts';
import { bold, brief, cyan, dim, red, safe, yellow } from './text.ts';

interface TranscriptOptions {
  /** Shows the user's request too. One who has just typed it has no need of that. */
  withRequest?: boolean;
  /** Passes over everything before the first event that this accepts. */
  from?: (event: RunEvent) => boolean;
}

/** One run's events, as a person reads them. */
export class Transcript {
  readonly screen: Screen;
  readonly #speech: Speech;
  readonly #withRequest: boolean;
  readonly #running = new Map<string, string>();
  readonly #children = new Set<string>();
  #from: TranscriptOptions['from'];

  constructor(screen: Screen, { withRequest = false, from }: TranscriptOptions = {}) {
    this.screen = screen;
    this.#speech = new Speech(screen);
    this.#withRequest = withRequest;
    this.#from = from;
  }

  show(event: RunEvent): void {
    if (this.#from?.(event)) this.#from = undefined;
    if (event.type === 'child.changed') {
      if (this.#children.has(event.childRunId)) return;
      this.#children.add(event.childRunId);
    }
    if (this.#from || event.type === 'reasoning.delta') return;
    if (event.type === 'call.progress') return this.screen.progress(this.#progressOf(event));
    this.#print(event);
    const [call] = this.#running.values();
    this.screen.busy(call ?? (event.type === 'retry' ? 'Waiting to try again' : 'Thinking'));
  }

  /** The calls that have started and have no result. */
  showUnfinished(): void {
    for (const title of this.#running.values())
      this.screen.lines([`${yellow('◌')} ${title} ${dim('· no result yet')}`]);
  }

  /** What Detent has to say of a run that has ended. The answer came before, as a message. */
  conclude(run: Run): void {
    const { status, error, guardReason = '' } = run;
    // A workflow gives no message, so its output has not been shown.
    if (run.state !== undefined && run.object !== undefined)
      this.screen.block([safe(JSON.stringify(run.object, null, 2))]);
    if (status === 'cancelled') this.screen.block([yellow('Cancelled.')]);
    if (error) this.screen.block([`${red(`Failed (${brief(error.code)}):`)} ${safe(error.message)}`]);
    if (guardReason)
      this.screen.block([yellow(`Guarded answer (${brief(guardReason)}): the task may not be done.`)]);
    this.screen.block([...(run.receipt.length > 0 ? receiptCard(run) : []), usageLine(run)]);
  }

  #print(event: RunEvent): void {
    const { screen } = this;
    switch (event.type) {
      case 'text.delta':
        return this.#speech.delta(event);
      case 'message':
        if (event.role === 'assistant') return this.#speech.message(event);
        if (!this.#withRequest && event.kind !== 'steer') return;
        return screen.block([
          `${cyan('›')} ${bold(safe(event.text))}`,
          ...(event.files ?? []).map(({ name }) => dim(`  attached: ${brief(name)}`)),
        ]);
      case 'think':
        return screen.block(thinkCard(event));
      case 'reflect':
        return screen.block(reflectCard(event));
      case 'goals':
        return event.goals.length > 0 ? screen.block(goalLines(event.goals)) : undefined;
      case 'call.started':
        this.#running.set(event.callId, stripVTControlCharacters(callTitle(event.tool, event.input)));
        return;
      case 'call.ended':
        this.#running.delete(event.callId);
        return screen.lines(callLines(event));
      case 'call.suspended':
        return this.#note(
          `Suspended ${this.#running.get(event.callId) ?? event.tool}${event.note ? `: ${event.note}` : ''}`,
        );
      case 'child.changed':
        return this.#note(`Child run ${event.childRunId}: ${this.#running.get(event.callId) ?? 'started'}`);
      case 'event.received':
        return this.#note(`${event.deferred ? 'Deferred' : 'Received'} ${JSON.stringify(event.event)}`);
      case 'state.changed':
        return screen.lines([`${cyan('→')} ${brief(stateText(event.state), 400)}`]);
      case 'request.approved': {
        const { approvals = [], needs } = event.request.type === 'approval' ? event.request : {};
        return this.#note(`Approved by ${approvals.at(-1)?.by}: ${approvals.length} of ${needs?.quorum}.`);
      }
      case 'request.escalated':
        return this.#note('The request has been escalated.');
      case 'request.closed':
        return this.#note(closing(event));
      case 'retry':
        this.#speech.withdraw();
        if (event.fallback) return this.#note(`${event.fallback} takes over: ${event.reason}`);
        return this.#note(`Trying again at ${new Date(event.until).toLocaleTimeString()}: ${event.reason}`);
      case 'compacted':
        return this.#note(`Compacted the history from ${event.tokensBefore} to ${event.tokensAfter} tokens.`);
      case 'run.corrected':
        return this.#note(
          `A late result${event.childRunId ? ` in ${event.childRunId}` : ''}: ${event.tool} ${event.outcome}. ${event.summary} ${event.error ?? ''}`.trimEnd(),
        );
      case 'run.paused':
        return this.#note('Paused.');
      case 'run.resumed':
        return this.#note('Resumed.');
      case 'run.ended':
        return this.#speech.withdraw();
      default:
    }
  }

  #progressOf({
    callId,
    tool,
    progress,
    total,
    message,
  }: Extract<RunEvent, { type: 'call.progress' }>): string {
    const share = total ? `${Math.round((100 * progress) / total)}%` : progress;
    return brief([this.#running.get(callId) ?? tool, share, message].filter(Boolean).join(' · '));
  }

  #note(text: string): void {
    this.screen.lines([dim(`· ${brief(text, 400)}`)]);
  }
}

function closing({ resolution, reply }: Extract<RunEvent, { type: 'request.closed' }>): string {
  const by = reply?.by ?? reply?.via;
  const edited = reply?.type === 'approve' && reply.input !== undefined ? ', with edited arguments' : '';
  return `Request ${resolution}${by ? ` by ${by}` : ''}${edited}.`;
}
