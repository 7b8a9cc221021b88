import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { PluginInfo } from '../../../actors/api/shapes.ts';
import { api } from '../api/client.ts';
import { useCommand, useResource } from '../api/hooks.ts';
import { Status } from '../parts/badges.tsx';
import { Dialog } from '../parts/dialog.tsx';
import { Empty, Loaded, Problem } from '../parts/notices.tsx';
import { Page } from '../parts/page.tsx';
import { useRefusal } from '../viewer.ts';

const MOST_NAMED = 24;
const POLL_MS = 500;

export function PluginsScreen(): JSX.Element {
  const plugins = useResource(api.plugins, [], { everyMs: POLL_MS });
  return (
    <Page title="Plugins" about="The plugins and MCP servers of this process. Other workers have their own.">
      <Loaded from={plugins}>
        {(all) =>
          all.length > 0 ? (
            all.map((plugin) => <PluginCard key={plugin.name} plugin={plugin} />)
          ) : (
            <Empty title="No plugins">
              List them in an agent's <code>plugins</code>, or start Detent with <code>--mcp</code>.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function PluginCard({ plugin }: { plugin: PluginInfo }): JSX.Element {
  const { name, state, agents, needs, provides, tools, missing = [], error, disabledTools = [] } = plugin;
  const lists = Object.entries({ Agents: agents, Needs: needs, Provides: provides, Tools: tools });
  return (
    <article class="card plugin" aria-label={name}>
      <header class="row">
        <h2>{name}</h2>
        {plugin.disconnected ? <span class="status bad">Disconnected</span> : <Status of={state} />}
        <PluginControls plugin={plugin} />
      </header>
      {missing.length > 0 && (
        <p class="notice attention">Waits for a plugin that provides {missing.join(', ')}.</p>
      )}
      {error && <p class="notice bad">{error}</p>}
      {disabledTools.map((tool) => (
        <p class="notice attention">
          <code>{tool.name}</code> is disabled. {tool.reason}
        </p>
      ))}
      <dl class="fields">
        {lists
          .filter(([, names]) => names.length > 0)
          .map(([label, names]) => (
            <>
              <dt>{label}</dt>
              <dd>
                {names.slice(0, MOST_NAMED).join(', ')}
                {names.length > MOST_NAMED && ` and ${names.length - MOST_NAMED} more`}
              </dd>
            </>
          ))}
      </dl>
    </article>
  );
}

function PluginControls({ plugin: { name, state } }: { plugin: PluginInfo }): JSX.Element {
  const refusal = useRefusal('admin');
  const [reloading, unloading] = [useCommand(), useCommand()];
  const [isConfirming, setConfirming] = useState(false);
  const close = (): void => setConfirming(false);
  return (
    <>
      <fieldset
        class="row push"
        disabled={refusal !== undefined}
        title={refusal}
        aria-busy={reloading.isBusy}
      >
        {(state === 'ACTIVE' || state === 'PENDING') && (
          <button onClick={() => setConfirming(true)}>Unload</button>
        )}
        <button onClick={() => reloading.run(() => api.controlPlugin(name, 'reload'))}>Reload</button>
      </fieldset>
      <Problem failure={reloading.failure} />
      {isConfirming && (
        <Dialog
          title={`Unload ${name}?`}
          confirm="Unload plugin"
          tone="danger"
          command={unloading}
          onConfirm={() => unloading.run(() => api.controlPlugin(name, 'unload').then(close))}
          onClose={close}
        >
          <p>Its tools go away until you reload it, and so do those of the plugins that need it.</p>
        </Dialog>
      )}
    </>
  );
}
