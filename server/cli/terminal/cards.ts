// Turns what happened into lines. Everything that Detent did not write itself passes through `safe` or `brief`.
import type { Evidence, Json, Outcome, Request, Run, RunEvent } from 'detent';
import {
  bold,
  brief,
  counted,
  cyan,
  dim,
  green,
  magenta,
  type Paint,
  red,
  safe,
  width,
  wrap,
  yellow,
} from './text.ts';

type EventOf<Type> = Extract<RunEvent, { type: Type }>;
export type Field = [label: string, text: string | undefined];

const LONGEST_LABEL = 16;
const TAIL_LINES = 4;
const GOAL_MARKS = { open: '○', covered: '●', answered: '●', simulated: '◌', dropped: '✗' };

function card(colour: Paint, title: string, body: string[]): string[] {
  return [
    `${colour('╭─')} ${title}`,
    ...body.map((line) => `${colour('│')}  ${line}`.trimEnd()),
    colour('╰─'),
  ];
}

/** Labels in a column, with each text wrapped beside its own. */
export function fields(all: Field[], options?: { isProse: boolean }): string[] {
  const given = all.flatMap(([label, text]) => (text ? [{ label: brief(label), text }] : []));
  const column = Math.min(LONGEST_LABEL, Math.max(0, ...given.map(({ label }) => label.length)));
  return given.flatMap(({ label, text }) =>
    wrap(safe(text), column + 5, options).map(
      (line, index) => `${dim((index === 0 ? label : '').padEnd(column))}  ${line}`,
    ),
  );
}

export function thinkCard({ goal, assumptions, checks, perspectives = {} }: EventOf<'think'>): string[] {
  const body = fields([
    ['goal', goal],
    ['assumes', assumptions?.join('\n')],
    ['checks', checks?.join('\n')],
    ['impact', perspectives.decisionMaker],
    ['user', perspectives.user],
    ['security', perspectives.security],
    ['cost', perspectives.cost],
  ]);
  return card(magenta, magenta('Think'), body);
}

export function reflectCard({
  conclusion,
  sideEffects,
  betterWay,
  confidence,
}: EventOf<'reflect'>): string[] {
  const body = fields([
    ['conclusion', conclusion],
    ['side effects', sideEffects.join('\n') || 'none'],
    ['better way', betterWay],
  ]);
  return card(magenta, `${magenta('Reflect')} ${dim(`· ${Math.round(confidence * 100)}% sure`)}`, body);
}

export function goalLines(goals: Run['goals']): string[] {
  return goals.map(({ status, text, evidence, reason }) => {
    const mark = (status === 'covered' || status === 'answered' ? green : yellow)(GOAL_MARKS[status]);
    const state = [status, ...evidence].join(' ') + (reason ? `: ${reason}` : '');
    return `${mark} ${brief(text)} ${dim(`· goal ${brief(state)}`)}`;
  });
}

/** A tool and as much of its input as fits on a line. */
export function callTitle(tool: string, input: Json): string {
  const name = brief(tool, 64);
  const entries = entriesOf(input);
  const [first, ...others] = entries;
  const lead = first && typeof first[1] === 'string' ? [first[1]] : [];
  const named = (lead.length > 0 ? others : entries).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
  const room = Math.max(12, width() - name.length - 22);
  return `${bold(name)} ${brief([...lead, ...named].join(' '), room)}`.trimEnd();
}

export function callLines(call: Omit<Evidence, 'id'> & { evidenceId: string }): string[] {
  const { tool, input, outcome, error, summary, durationMs, evidenceId, answerReadiness } = call;
  const facts = [
    evidenceId,
    ...diffSize(call),
    ...(durationMs >= 1000 ? [`${(durationMs / 1000).toFixed(1)} s`] : []),
  ];
  const line = `${markOf(outcome)} ${callTitle(tool, input)} ${dim(`· ${facts.join(' · ')}`)}`;
  if (outcome === 'succeeded' && answerReadiness) return [line];
  const why = brief(`${outcome.replace('_', ' ')}: ${error ?? summary}`, 300);
  return [line, ...[...wrap(why, 2), ...lastWords(call.output)].map((part) => `  ${dim(part)}`)];
}

/** The end of what a command printed, which is where it usually says why it failed. */
function lastWords(result: Json = null): string[] {
  const output = entriesOf(result).find(([key]) => key === 'output')?.[1];
  if (typeof output !== 'string') return [];
  const lines = output.split('\n').filter((line) => line.trim() !== '');
  return lines.slice(-TAIL_LINES).map((line) => `│ ${brief(line, width() - 4)}`);
}

/** Nothing in it is cut short: a person must be able to see all that they approve. */
export function requestCard(request: Request, shownOn?: Run): string[] {
  const entries = entriesOf(request.input);
  const input = argumentLines(request);
  const tool = bold(brief(request.tool));
  const isChilds = shownOn !== undefined && shownOn.id !== request.runId;
  const origin = isChilds ? `\nAsked by ${request.agent}, in the child run ${request.runId}.` : '';
  const reason = wrap(safe(request.reason + origin + whoMustAgree(request)), 3).map(dim);
  if (request.type === 'unknown_outcome') {
    return card(red, `${red('Outcome unknown:')} ${tool}`, [...input, '', ...reason]);
  }
  const { tier, effects, shadow, preview = '' } = request;
  const tags = [`tier ${tier}`, ...effects, ...(shadow ? ['shadow mode: only simulated'] : [])];
  const saysMore = preview !== '' && !entries.some(([, value]) => value === preview.replace(/^\$ /, ''));
  const body = [...input, ...(saysMore ? ['', ...previewLines(preview)] : []), '', ...reason];
  return card(yellow, `${yellow('Approval needed:')} ${tool} ${dim(`· ${tags.join(' · ')}`)}`, body);
}

function whoMustAgree(request: Request): string {
  if (request.type !== 'approval' || !request.needs) return '';
  const { quorum, roles } = request.needs;
  if (quorum === 1 && !roles) return '';
  const approvers = request.approvals?.map(({ by }) => by).join(', ');
  return [
    `\nIt needs ${quorum === 1 ? 'one person' : `${quorum} people`}`,
    roles ? ` with the role ${roles.join(' or ')}.` : '.',
    approvers ? ` Approved so far by ${approvers}.` : '',
  ].join('');
}

/** What the tool gets comes first, since that is what the person decides on. */
function argumentLines({ input, effectiveInput }: Request): string[] {
  if (effectiveInput === undefined) return valueLines(input);
  return [bold('The tool gets'), ...valueLines(effectiveInput), '', dim('As written'), ...valueLines(input)];
}

function valueLines(input: Json): string[] {
  const shown = entriesOf(input).map(([key, value]): Field => [
    key,
    isBareText(value) ? value : JSON.stringify(value),
  ]);
  return fields(shown, { isProse: false });
}

export function receiptCard({ receipt }: Run): string[] {
  const column = Math.max(...receipt.map(({ tool }) => brief(tool, 64).length));
  const body = receipt.map(({ tool, tier, outcome, mayHaveApplied, evidenceId, runId }) => {
    const doubt = mayHaveApplied ? red(', and may have applied') : '';
    const facts = dim(
      brief(`· tier ${tier}${evidenceId ? ` · ${evidenceId}` : ''}${runId ? ` in ${runId}` : ''}`),
    );
    return `${markOf(outcome)} ${brief(tool, 64).padEnd(column)}  ${outcome.replace('_', ' ')}${doubt} ${facts}`;
  });
  return card(cyan, `${cyan('Receipt')} ${dim('· written by Detent, not by the model')}`, body);
}

export function usageLine({ id, usage, state }: Run): string {
  const tokens = `${usage.estimated ? 'about ' : ''}${counted(usage.inputTokens + usage.outputTokens, 'token')}`;
  const calls = [counted(usage.modelCalls, 'model call'), counted(usage.toolCalls, 'tool call')];
  const cost = usage.usd === undefined ? [] : [`$${usage.usd.toFixed(usage.usd < 1 ? 4 : 2)}`];
  const hasNoModel = state !== undefined && usage.modelCalls === 0;
  return dim([brief(id), ...(hasNoModel ? calls.slice(1) : [...calls, tokens, ...cost])].join(' · '));
}

function markOf(outcome: Outcome): string {
  if (outcome === 'succeeded') return green('✓');
  if (outcome === 'unknown') return red('?');
  return outcome === 'simulated' || outcome === 'pending' ? yellow('◌') : red('✗');
}

function entriesOf(input: Json): [string, Json][] {
  const isObject = typeof input === 'object' && input !== null && !Array.isArray(input);
  return isObject ? Object.entries(input) : [['input', input]];
}

/** Text that can do without its quotes, as nothing at its ends would go unseen. */
function isBareText(value: Json): value is string {
  return typeof value === 'string' && value !== '' && (value.includes('\n') || value === value.trim());
}

function previewLines(preview: string): string[] {
  const isDiff = /^@@ .* @@/m.test(preview);
  return safe(preview)
    .trimEnd()
    .split('\n')
    .flatMap((line) => wrap(line, 3, { isProse: false }).map(isDiff ? diffColour(line) : String));
}

function diffColour(line: string): Paint {
  if (/^(---|\+\+\+) ([ab]\/|\/dev\/null)/.test(line)) return bold;
  if (line.startsWith('@@')) return cyan;
  if (line.startsWith('+')) return green;
  return line.startsWith('-') ? red : dim;
}

function diffSize({ artifacts }: Pick<Evidence, 'artifacts'>): string[] {
  const diff = artifacts.find(({ mediaType }) => mediaType === 'text/x-diff')?.text;
  if (!diff) return [];
  const hunks = diff.slice(diff.indexOf('\n@@'));
  return [`+${hunks.split('\n+').length - 1} -${hunks.split('\n-').length - 1}`];
}
