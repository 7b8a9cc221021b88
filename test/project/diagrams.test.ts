import { expect, test } from 'vitest';
import type { Chart, ChartState, ChartTransition } from '../../actors/api/diagnostics.ts';
import { charts, toChart } from '../../actors/queries/charts.ts';
import { delivery } from '../../machines/delivery.ts';
import { limiter } from '../../machines/limiter.ts';

const ABOUT = {
  session: 'One conversation, and the root of the stored tree. One run is active, and the others queue.',
  agentLoop:
    'One run. Only its top-level states are drawn. `cancel`, `fail` and the end of a call apply in any state.',
  workflow: "One run of a user's machine, which is data to this chart. It takes the place of `agentLoop`.",
  toolCall: 'One frozen call. Approval happens inside `idle`, and an unknown outcome inside `running`.',
  approval: "One person's decision on one frozen call.",
  retry: 'The attempts at one model call or compaction, with its fallbacks and its wait for a turn.',
  fiber: 'One life of one plugin. Fibers belong to a process, and are not stored.',
  delivery: 'One event on its way to one webhook. Only the cursor that it moves is stored.',
  limiter: 'The calls that one worker has in flight to one model. It is not stored.',
};

const nameOf = (id: string) => id.replaceAll('.', '_') || 'any';
const topOf = (id: string) => id.split('.')[0];

function stateLines(parent: ChartState, isNested: boolean): string[] {
  return [
    `[*] --> ${nameOf(parent.states.find(({ key }) => key === parent.initial)!.id)}`,
    ...parent.states.flatMap((state) => {
      const name = nameOf(state.id);
      const alias = name === state.key ? [] : [`state "${state.key}" as ${name}`];
      if (state.final) return [...alias, `${name} --> [*]`];
      if (!isNested || state.states.length === 0) return alias;
      return [...alias, `state ${name} {`, ...stateLines(state, true).map((line) => `  ${line}`), '}'];
    }),
  ];
}

/** One arrow for each pair of states. */
function arrowLines(transitions: ChartTransition[], place: (id: string) => string) {
  const labels = new Map<string, Set<string>>();
  for (const { source, target, event, guard } of transitions) {
    if (target === undefined || place(source) === place(target)) continue;
    const arrow = `${nameOf(place(source))} --> ${nameOf(place(target))}`;
    labels.set(
      arrow,
      (labels.get(arrow) ?? new Set()).add(
        [event, guard && `[${guard}]`].filter(Boolean).join(' ') || 'otherwise',
      ),
    );
  }
  return [...labels].map(([arrow, names]) => `${arrow}: ${[...names].join('<br>')}`);
}

function section({ name, root, transitions }: Chart) {
  const isNested = name !== 'agentLoop';
  const lines = [...stateLines(root, isNested), ...arrowLines(transitions, isNested ? (id) => id : topOf)];
  return `## ${name}\n\n${ABOUT[name]}\n\n\`\`\`mermaid\nstateDiagram-v2\n${lines.map((line) => `  ${line}\n`).join('')}\`\`\`\n`;
}

test('the diagrams in the docs are those of the machines', async () => {
  const head = [
    '# Statecharts\n',
    'Generated from [`machines/`](../machines) by `npm run update`. The tests fail when this page is stale.',
    'State names are for diagnosis, and may change in any release.\n',
  ];
  const all = [...charts(), toChart('delivery', delivery), toChart('limiter', limiter)];
  await expect([...head, ...all.map(section)].join('\n')).toMatchFileSnapshot('../../docs/statecharts.md');
});
