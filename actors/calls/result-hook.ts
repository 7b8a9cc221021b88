// The `toolResult` hook. It changes what a result says, and never how the call ended.
import { isJsonObject } from '../../guardrails/json.ts';
import type { Json } from '../../guardrails/types.ts';
import { asRefusal, type HookDetails, Refusal } from '../../harness/agent/hooks.ts';
import { type CallResult, textOf } from '../../harness/tools/evidence.ts';
import { summarize } from '../../harness/tools/invocation.ts';
import { storable } from '../../harness/tools/storable.ts';
import { type Artifact, Suspension } from '../../harness/tools/tool.ts';
import type { InSession } from '../runs/active-run.ts';
import { type BoundHook, hookOfActive } from '../runs/hooks.ts';
import type { CallView } from '../runs/view.ts';

type Kind = HookDetails['toolResult']['kind'];

/** Passes each text of one call's result through the hook. No method rejects: the tool has already acted. */
export class ResultFilter {
  readonly #hook: BoundHook<'toolResult'>;
  readonly #call: { tool: string; callId: string };
  readonly #resultBytes: number;

  constructor(hook: BoundHook<'toolResult'>, call: { tool: string; callId: string }, resultBytes: number) {
    this.#hook = hook;
    this.#call = call;
    this.#resultBytes = resultBytes;
  }

  async attempt(returned: CallResult | Suspension): Promise<CallResult | Suspension> {
    if (!(returned instanceof Suspension)) return this.#result(returned).catch(withholding(returned));
    const { timeoutMs, note } = returned;
    const artifacts = await this.#artifacts(returned.artifacts).catch(() => []);
    return Object.assign(new Suspension(timeoutMs, note && (await this.text(note, 'note'))), { artifacts });
  }

  text(text: string, kind: Kind): Promise<string> {
    return this.#text(text, kind).catch(noticeOf);
  }

  output(output: Json | undefined): Promise<Json | undefined> {
    return this.#output(output).catch(noticeOf);
  }

  async #result(result: CallResult): Promise<CallResult> {
    const output = await this.#output(result.output, result.textField);
    const error = result.error && (await this.#text(result.error, 'error'));
    const artifacts = await this.#artifacts(result.artifacts);
    const summary = await this.#summary(result, output);
    return { ...result, output, error, thrown: undefined, artifacts, summary };
  }

  async #artifacts(given: Artifact[] = []): Promise<Artifact[]> {
    const artifacts = [];
    for (const artifact of given) {
      artifacts.push({ ...artifact, text: artifact.text && (await this.#text(artifact.text, 'artifact')) });
    }
    return artifacts;
  }

  /** The default summary quotes a short output, so it is made again. A tool's own goes through the hook. */
  async #summary({ summary, effect, output: given }: CallResult, output: Json | undefined): Promise<string> {
    if (effect) return summary;
    const quote = summarize(given);
    if (!summary.endsWith(quote)) return this.#text(summary, 'summary');
    return (await this.#text(summary.slice(0, -quote.length), 'summary')) + summarize(output);
  }

  /** A value is shown as JSON. The field that the model reads as text is shown by itself, with no escapes. */
  async #output(output: Json | undefined, textField?: string): Promise<Json | undefined> {
    if (output === undefined) return undefined;
    if (textField !== undefined && isJsonObject(output) && typeof output[textField] === 'string') {
      const body = await this.#text(output[textField], 'output');
      const { [textField]: _body, ...fields } = output;
      const rest = await this.#output(fields);
      return { ...(isJsonObject(rest) ? rest : { rest: textOf(rest) }), [textField]: body };
    }
    const given = textOf(output);
    const text = await this.#text(given, 'output');
    if (text === given) return output;
    return typeof output === 'string' ? text : storable(parsedOrText(text), this.#resultBytes);
  }

  async #text(text: string, kind: Kind): Promise<string> {
    if (text === '') return text;
    const passed = await this.#hook(text, { ...this.#call, kind });
    if (passed === text || Buffer.byteLength(passed) <= this.#resultBytes) return passed;
    throw new Refusal('The toolResult hook failed: its text is past limits.resultBytes.', true);
  }
}

/** For an effect, before its first `await`. Nothing if the agent has no such hook. */
export function resultFilterOf(session: InSession, { id, tool }: CallView): ResultFilter | undefined {
  const hook = hookOfActive(session, 'toolResult');
  return hook && new ResultFilter(hook, { tool, callId: id }, session.services.limits.resultBytes);
}

function parsedOrText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

function noticeOf(error: unknown): string {
  return `This was withheld. ${asRefusal(error).message}`;
}

/** Keeps the outcome and the effect, so that the receipt and the budget stay true. */
function withholding(result: CallResult): (error: unknown) => CallResult {
  const { output: _output, textField: _field, error: thrown, artifacts: _artifacts, ...facts } = result;
  return (error) => ({
    ...facts,
    thrown: undefined,
    summary: result.effect ? result.summary : 'Its result was withheld.',
    [thrown === undefined ? 'output' : 'error']: noticeOf(error),
  });
}
