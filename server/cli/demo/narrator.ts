import type { ChildProcess } from 'node:child_process';
import type { Run, RunEvent } from 'detent';
import { commandLine } from '../terminal/command-line.ts';
import { Screen } from '../terminal/screen.ts';
import { bold, counted, cyan, dim, green, red, width, wrap } from '../terminal/text.ts';
import { Transcript } from '../terminal/transcript.ts';
import type { Refund } from './shop.ts';

/** The demo's words. Every figure in them is read from the ledger, a process or the run. */
export class Narrator {
  readonly screen = new Screen();
  readonly transcript = new Transcript(this.screen, { withRequest: true });
  #chapters = 0;

  show(event: RunEvent): void {
    this.transcript.show(event);
    if (event.type === 'call.ended' && event.tool === 'refund' && event.outcome === 'succeeded') {
      this.screen.lines(wrap(event.summary, 2).map((line) => `  ${dim(line)}`));
    }
  }

  opening(pid: number | undefined): void {
    const terms =
      'The model is scripted, so no key is needed. The runtime, the tools, the store and the crash are real.';
    this.screen.block([
      `${bold('Detent demo:')} one refund, one crash, and nobody is paid twice`,
      ...prose(terms).map(dim),
    ]);
    this.#chapter('The task', `A worker (process ${pid}) takes a customer's message.`);
  }

  approval(): void {
    this.#chapter(
      'The approval',
      'Moving money needs a person. The run waits in the store, for days if need be.',
    );
  }

  crash({ pid, signalCode }: ChildProcess, refunds: Refund[]): void {
    this.#chapter('The crash', 'The worker pays the refund, and is killed before it can record that it did.');
    this.screen.block([
      `${green('$')} The ledger shows ${describe(refunds)}.`,
      `${red('✗')} ${bold(`kill -9 ${pid}`)} ${dim(`· the worker died of ${signalCode}`)}`,
    ]);
  }

  recovery(pid: number | undefined): void {
    this.#chapter(
      'The recovery',
      `A new worker (process ${pid}) finds a refund that began and never ended. To run it again would pay ` +
        'twice, so Detent asks the tool to reconcile: is this call in the ledger?',
    );
    this.screen.busy("Waiting for the dead worker's lease to run out");
  }

  closing(run: Run, refunds: Refund[], hasCrashed: boolean): void {
    this.#chapter('The receipt', "What really happened does not rest on the model's word.");
    this.transcript.conclude(run);
    const verdict =
      hasCrashed && refunds.length === 1
        ? `${green('✓')} ${bold('Exactly one refund.')} The ledger still shows ${describe(refunds)}.`
        : `The ledger shows ${describe(refunds)}.${hasCrashed ? '' : ' Approve next time, to see the crash.'}`;
    this.screen.block([verdict]);
    const next = [
      [commandLine({}, 'serve'), 'the same agent, in the web console'],
      [commandLine({}, 'chat', '--model', 'ollama:qwen3'), 'a real model, working in this folder'],
    ] as const;
    const column = Math.max(...next.map(([command]) => command.length));
    this.screen.block([
      dim('Next:'),
      ...next.map(([command, what]) => `  ${cyan(command.padEnd(column))}  ${dim(what)}`),
    ]);
  }

  #chapter(title: string, text: string): void {
    const heading = `${++this.#chapters}. ${title}`;
    const rule = '━'.repeat(Math.min(width(), 80) - heading.length - 4);
    this.screen.block([`${cyan('━━')} ${bold(heading)} ${cyan(rule)}`, ...prose(text)]);
  }
}

function prose(text: string): string[] {
  return wrap(text, Math.max(0, width() - 80));
}

function describe(refunds: Refund[]): string {
  const payments = refunds.map(({ orderId, usd }) => `$${usd.toFixed(2)} for order ${orderId}`);
  return [counted(refunds.length, 'payment'), payments.join(', ')].filter(Boolean).join(': ');
}
