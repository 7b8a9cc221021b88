import type { JSX } from 'preact';
import { api } from '../api/client.ts';
import { useResource } from '../api/hooks.ts';
import { Choice } from '../parts/choice.tsx';
import { SearchBox } from '../parts/search-box.tsx';
import { linkTo, type Query } from '../route.ts';
import { useViewer } from '../viewer.ts';

export function Filters({ filter }: { filter: Query }): JSX.Element {
  const { agents, workflows } = useViewer();
  const names = [...agents, ...workflows].map(({ name }) => name);
  const { value: tools = [] } = useResource(
    () => toolsOf(filter.agent ? [filter.agent] : names),
    [filter.agent],
    { fixed: true },
  );
  const linkWith = (change: Query): string => linkTo('inbox', { ...filter, ...change });
  return (
    <div class="row filters" role="search">
      <SearchBox
        label="Search"
        placeholder="Search arguments, requests, labels"
        value={filter.search}
        onSearch={(search) => location.replace(linkWith({ search }))}
      />
      <Choice
        label="Agent"
        names={names}
        value={filter.agent}
        onChoose={(agent) => location.assign(linkWith({ agent }))}
      />
      <Choice
        label="Tool"
        names={tools}
        value={filter.tool}
        onChoose={(tool) => location.assign(linkWith({ tool }))}
      />
    </div>
  );
}

async function toolsOf(agents: string[]): Promise<string[]> {
  const lists = await Promise.all(agents.map(api.tools));
  return lists.flatMap((tools) => tools.map(({ name }) => name)).sort();
}
