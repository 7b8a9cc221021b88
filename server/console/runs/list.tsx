import type { JSX } from 'preact';
import type { Run, RunStatus as StatusName } from '../../../actors/api/shapes.ts';
import { blockerText } from '../../wording.ts';
import { api } from '../api/client.ts';
import { useResource } from '../api/hooks.ts';
import { AgentName, RunStatus } from '../parts/badges.tsx';
import { Choice } from '../parts/choice.tsx';
import { deadlineTime, dollars, figure, sentenceCase } from '../parts/format.ts';
import { Empty, Loaded } from '../parts/notices.tsx';
import { Page, Pager } from '../parts/page.tsx';
import { SearchBox } from '../parts/search-box.tsx';
import { Time } from '../parts/time.tsx';
import { linkTo, linkToRun, type Query } from '../route.ts';
import { useViewer } from '../viewer.ts';
import { NewRun } from './new-run.tsx';

const PAGE_SIZE = '25';
const STATUSES: StatusName[] = ['waiting', 'running', 'paused', 'queued', 'completed', 'failed', 'cancelled'];

export function RunsScreen({ query }: { query: URLSearchParams }): JSX.Element {
  const filter: Query = Object.fromEntries(query);
  const runs = useResource(() => api.runs({ ...filter, limit: PAGE_SIZE }), [query.toString()]);
  return (
    <Page
      title="Runs"
      about="What each agent was asked, and how far it got. Newest first."
      actions={<NewRun />}
    >
      <Filters filter={{ ...filter, cursor: undefined }} />
      <Loaded from={runs}>
        {({ items, cursor }) => (
          <>
            {items.length > 0 && <RunTable runs={items} />}
            {items.length === 0 && (
              <Empty title={query.size > 0 ? 'No run matches' : 'No runs yet'}>
                {query.size > 0 ? <a href={linkTo('runs')}>Show all runs</a> : 'Start one with “New run”.'}
              </Empty>
            )}
            <Pager screen="runs" query={filter} next={cursor} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Filters({ filter }: { filter: Query }): JSX.Element {
  const { agents, workflows } = useViewer();
  const linkWith = (change: Query): string => linkTo('runs', { ...filter, ...change });
  return (
    <div class="row filters">
      <nav class="segments" aria-label="Status">
        {[undefined, ...STATUSES].map((status) => (
          <a href={linkWith({ status })} aria-current={status === filter.status}>
            {sentenceCase(status ?? 'all')}
          </a>
        ))}
      </nav>
      {filter.sessionId && (
        <a class="button" href={linkWith({ sessionId: undefined })} title="Remove this filter">
          One session ×
        </a>
      )}
      <SearchBox
        label="Label"
        placeholder="Label (key:value)"
        value={filter.label}
        onSearch={(label) =>
          (label === '' || /^[^:]+:./.test(label)) && location.replace(linkWith({ label }))
        }
      />
      <Choice
        label="Agent"
        names={[...agents, ...workflows].map(({ name }) => name)}
        value={filter.agent}
        onChoose={(agent) => location.assign(linkWith({ agent }))}
      />
    </div>
  );
}

function Awaited({ run: { requests, blockedOn } }: { run: Run }): JSX.Element | null {
  const [request] = requests;
  const asked =
    request && `${request.type === 'approval' ? 'an approval' : 'the outcome'} of ${request.tool}`;
  const subject = asked ?? (blockedOn && blockerText(blockedOn, deadlineTime));
  if (!subject) return null;
  return (
    <small class="one-line">
      Waits for {subject}
      {requests.length > 1 && `, and ${requests.length - 1} more`}
    </small>
  );
}

function RunTable({ runs }: { runs: Run[] }): JSX.Element {
  const isPriced = runs.some(({ usage }) => usage.usd !== undefined);
  return (
    <table class="card run-table">
      <thead>
        <tr>
          <th>Status</th>
          <th>Request</th>
          <th>Agent</th>
          <th class="number">Calls</th>
          <th class="number">Tokens</th>
          {isPriced && <th class="number">Cost</th>}
          <th class="number">Started</th>
        </tr>
      </thead>
      <tbody>
        {runs.map((run) => (
          <tr key={run.id}>
            <td>
              <RunStatus run={run} />
            </td>
            <td>
              <a class="one-line" href={linkToRun(run.id)} dir="auto">
                {run.title || run.id}
              </a>
              <Awaited run={run} />
            </td>
            <td>
              <AgentName name={run.agent} isChild={run.parent !== undefined} />
            </td>
            <td class="number optional">{figure(run.usage.toolCalls)}</td>
            <td class="number optional">{figure(run.usage.inputTokens + run.usage.outputTokens)}</td>
            {isPriced && (
              <td class="number optional">{run.usage.usd !== undefined && dollars(run.usage.usd)}</td>
            )}
            <td class="number">
              <Time at={run.createdAt} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
