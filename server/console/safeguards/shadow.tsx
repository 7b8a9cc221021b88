import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Guardrails, ToolInfo } from '../../../actors/api/shapes.ts';
import { api } from '../api/client.ts';
import { useResource } from '../api/hooks.ts';
import { TierTag } from '../parts/badges.tsx';
import { Dialog } from '../parts/dialog.tsx';
import { Loaded, Problem } from '../parts/notices.tsx';
import { useRefusal } from '../viewer.ts';
import { type Flip, isOnIn, useFlips } from './flips.ts';

const MOST_LISTED = 20;

export function Shadow({ agent, guardrails }: { agent: string; guardrails: Guardrails }): JSX.Element {
  const refusal = useRefusal('admin');
  const tools = useResource(() => api.tools(agent), [agent], { fixed: true });
  const flips = useFlips(agent, guardrails);
  const [goingLive, setGoingLive] = useState<Flip>();

  function switchFor(tool?: string): JSX.Element {
    const waiting = flips.pending.findLast((flip) => flip.tool === tool);
    const isOn = isOnIn(flips.stored, tool);
    const flip = { tool, isOn: !(waiting?.isOn ?? isOn) };
    // It moves when the server says so, and never before: a safety switch must not show a wish.
    return (
      <button
        class="switch"
        role="switch"
        aria-label={`Shadow mode for ${tool ?? 'the whole agent'}`}
        aria-checked={isOn}
        aria-busy={waiting !== undefined}
        onClick={() => (flip.isOn ? flips.add(flip) : setGoingLive(flip))}
      />
    );
  }

  function goLive(flip: Flip): void {
    flips.add(flip);
    setGoingLive(undefined);
  }

  return (
    <fieldset class="card panel" disabled={refusal !== undefined}>
      <header>
        <div class="grow">
          <h2>Shadow mode</h2>
          <p class="quiet">
            Writes are recorded and not run, and cost no budget. Reads and low-tier calls still run.
          </p>
        </div>
        <span class="row">Whole agent {switchFor()}</span>
      </header>
      <Loaded from={tools}>
        {(all) => <ToolRows tools={all.filter(canBeShadowed)} switchFor={switchFor} />}
      </Loaded>
      <Problem failure={flips.failure} />
      {goingLive && (
        <Dialog
          title={`Take ${goingLive.tool ?? `all of ${agent}`} live?`}
          confirm="Go live"
          tone="danger"
          onConfirm={() => goLive(goingLive)}
          onClose={() => setGoingLive(undefined)}
        >
          <p>
            {goingLive.tool ? 'Its calls' : 'The calls of every tool'} will change real things, at once and
            for every tenant.
          </p>
          {goingLive.tool && flips.stored === true && (
            <p>
              The agent's other tools stay in shadow mode, each by name. A tool that is added later will be
              live.
            </p>
          )}
        </Dialog>
      )}
    </fieldset>
  );
}

/** To shadow a tool that starts a child is to shadow all that the child does. */
function canBeShadowed({ readOnly, tier, delegates }: ToolInfo): boolean {
  return delegates ?? (!readOnly && tier !== 'low');
}

function ToolRows({
  tools,
  switchFor,
}: {
  tools: ToolInfo[];
  switchFor: (tool: string) => JSX.Element;
}): JSX.Element {
  const [search, setSearch] = useState('');
  const matches = tools.filter(({ name }) => name.toLowerCase().includes(search.toLowerCase()));
  return (
    <ul class="rows">
      {tools.length === 0 && <li class="quiet">This agent has no tool that shadow mode would hold back.</li>}
      {tools.length > MOST_LISTED && (
        <li>
          <input
            type="search"
            aria-label="Find a tool"
            placeholder="Find a tool"
            onInput={(event) => setSearch(event.currentTarget.value)}
          />
          <small>
            Showing {Math.min(matches.length, MOST_LISTED)} of {tools.length}
          </small>
        </li>
      )}
      {matches.slice(0, MOST_LISTED).map(({ name, description, tier, delegates }) => (
        <li key={name}>
          <code class="one-line tool-name">{name}</code>
          <span class="one-line quiet grow optional">{description}</span>
          <span class="push">
            {delegates ? <span class="tag">child</span> : tier && <TierTag tier={tier} />}
          </span>
          {switchFor(name)}
        </li>
      ))}
    </ul>
  );
}
