import type { JSX } from 'preact';
import { api } from '../api/client.ts';
import { useResource } from '../api/hooks.ts';
import { Empty } from '../parts/notices.tsx';
import { Page } from '../parts/page.tsx';
import { linkTo } from '../route.ts';
import { useRefusal, useViewer } from '../viewer.ts';
import { Budget } from './budget.tsx';
import { Shadow } from './shadow.tsx';
import { Simulated } from './simulated.tsx';

export function GuardrailsScreen({ query }: { query: URLSearchParams }): JSX.Element {
  const viewer = useViewer();
  const agents = [...viewer.agents, ...viewer.workflows];
  const agent = query.get('agent') ?? agents[0]?.name;
  const chooser = (
    <select
      aria-label="Agent"
      value={agent}
      onChange={(event) => location.assign(linkTo('guardrails', { agent: event.currentTarget.value }))}
    >
      {agents.map(({ name }) => (
        <option>{name}</option>
      ))}
    </select>
  );
  return (
    <Page
      title="Guardrails"
      about="A change holds at once, for every worker and tenant."
      actions={agent && chooser}
    >
      {agent ? (
        <Settings key={agent} agent={agent} />
      ) : (
        <Empty title="No agents">This server knows none.</Empty>
      )}
    </Page>
  );
}

function Settings({ agent }: { agent: string }): JSX.Element {
  const refusal = useRefusal('admin');
  const guardrails = useResource(() => api.guardrails(agent), [agent]);
  return (
    <>
      {refusal && <p class="notice">You can look, but not change. {refusal}</p>}
      <Budget agent={agent} />
      {guardrails.value && <Shadow agent={agent} guardrails={guardrails.value} />}
      <Simulated agent={agent} />
    </>
  );
}
