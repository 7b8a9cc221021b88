import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Guardrails, ToolInfo } from '../../../actors/api/shapes.ts';
import { api } from '../api/client.ts';
import { useCommand, useResource } from '../api/hooks.ts';
import { TierTag } from '../parts/badges.tsx';
import { Loaded, Problem } from '../parts/notices.tsx';
import { useRefusal } from '../viewer.ts';

type Setting = Guardrails['shadow'];

const MOST_LISTED = 20;

export function Shadow({ agent, shadow }: { agent: string; shadow: Setting }): JSX.Element {
  const refusal = useRefusal('admin');
  const command = useCommand();
  const tools = useResource(() => api.tools(agent), [agent], { fixed: true });

  function setForAgent(isOn: boolean): void {
    command.run(() => api.setGuardrails(agent, { shadow: isOn }));
  }

  function setForTool(tool: string, isOn: boolean): void {
    command.run(async () => {
      // The list is replaced whole, and the one on screen may lack another person's change.
      const { shadow: latest } = await api.guardrails(agent);
      if (latest === true) return;
      const others = (latest || []).filter((name) => name !== tool);
      await api.setGuardrails(agent, { shadow: isOn ? [...others, tool] : others });
    });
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
        <label class="row">
          Whole agent
          <Switch label="Shadow mode for the whole agent" isOn={shadow === true} onFlip={setForAgent} />
        </label>
      </header>
      <Problem failure={command.failure} />
      <Loaded from={tools}>
        {(all) => (
          <ToolSwitches
            tools={all.filter(({ readOnly, tier }) => !readOnly && tier !== 'low')}
            shadow={shadow}
            onFlip={setForTool}
          />
        )}
      </Loaded>
    </fieldset>
  );
}

interface ToolSwitchesProps {
  tools: ToolInfo[];
  shadow: Setting;
  onFlip: (tool: string, isOn: boolean) => void;
}

function ToolSwitches({ tools, shadow, onFlip }: ToolSwitchesProps): JSX.Element {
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
      {matches.slice(0, MOST_LISTED).map(({ name, description, tier }) => (
        <li key={name}>
          <code class="one-line tool-name">{name}</code>
          <span class="one-line quiet grow optional">{description}</span>
          <span class="push">{tier && <TierTag tier={tier} />}</span>
          <Switch
            label={`Shadow mode for ${name}`}
            isOn={Array.isArray(shadow) ? shadow.includes(name) : shadow}
            isLocked={shadow === true}
            onFlip={(isOn) => onFlip(name, isOn)}
          />
        </li>
      ))}
    </ul>
  );
}

interface SwitchProps {
  label: string;
  isOn: boolean;
  isLocked?: boolean;
  onFlip: (isOn: boolean) => void;
}

/** It moves when the server says so, and never before: a safety switch must not show a wish. */
function Switch({ label, isOn, isLocked, onFlip }: SwitchProps): JSX.Element {
  return (
    <button
      class="switch"
      role="switch"
      aria-label={label}
      aria-checked={isOn}
      disabled={isLocked}
      onClick={() => onFlip(!isOn)}
    />
  );
}
