import type { JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import { announceChange } from './api/changes.ts';
import { api } from './api/client.ts';
import { useAbortable, useResource } from './api/hooks.ts';
import { followFeed } from './api/streams.ts';
import { currentToken, forgetToken } from './api/token.ts';
import { closeInspector } from './chart/inspector.ts';
import { InboxScreen } from './inbox/screen.tsx';
import logo from './logo.svg';
import { figure } from './parts/format.ts';
import { Empty } from './parts/notices.tsx';
import { forgetPlaces } from './parts/place.ts';
import { PluginsScreen } from './plugins/screen.tsx';
import { linkTo, type Route, useRoute } from './route.ts';
import { RunsScreen } from './runs/list.tsx';
import { RunScreen } from './runs/screen.tsx';
import { GuardrailsScreen } from './safeguards/screen.tsx';
import { SchedulesScreen } from './schedules/screen.tsx';
import { isDemo, useViewer } from './viewer.ts';

const TABS = {
  inbox: 'Inbox',
  runs: 'Runs',
  schedules: 'Schedules',
  guardrails: 'Guardrails',
  plugins: 'Plugins',
};

export function Shell({ onSignedOut }: { onSignedOut: () => void }): JSX.Element {
  const { caller, agents } = useViewer();
  const route = useRoute();
  const isOnRun = route.screen === 'run';
  const { value: waiting, failure } = useResource(() => api.requests({ limit: '1' }), []);
  const count = waiting?.total ? figure(waiting.total) : undefined;

  // A run's screen needs the tab's two streams for itself.
  useAbortable(
    (signal) => {
      if (!isOnRun) followFeed({ onItems: announceChange, onOpen: announceChange, signal });
    },
    [isOnRun],
  );
  useEffect(() => {
    document.title = count ? `(${count}) Detent` : 'Detent';
    return () => void (document.title = 'Detent');
  }, [count]);
  // Nothing of one person's outlasts their signing out.
  useEffect(() => closeInspector, []);
  useEffect(() => forgetPlaces, []);
  useEffect(() => {
    if (failure?.status === 401) onSignedOut();
  }, [failure]);

  function signOut(): void {
    closeInspector();
    forgetToken();
    onSignedOut();
  }

  return (
    <div class="shell" data-screen={route.screen}>
      <header class="top-bar">
        <a class="brand" href={linkTo('inbox')} aria-label="Detent">
          <img src={logo} alt="" width={22} height={22} />
          <span>Detent</span>
        </a>
        <nav aria-label="Screens">
          {Object.entries(TABS).map(([screen, label]) => (
            <a href={linkTo(screen)} aria-current={screen === (isOnRun ? 'runs' : route.screen) && 'page'}>
              {label}
              {screen === 'inbox' && count && <span class="count">{count}</span>}
            </a>
          ))}
        </nav>
        <span class="caller quiet">{[caller.name, caller.tenant].filter(Boolean).join(' · ')}</span>
        {currentToken() && (
          <button class="plain" onClick={signOut}>
            Sign out
          </button>
        )}
      </header>
      {failure?.isTransient && (
        <p class="banner bad floating" role="alert">
          <strong>Reconnecting.</strong> {failure.message} What you see may be out of date.
        </p>
      )}
      {agents.some(isDemo) && (
        <p class="banner">
          <strong>Demo agent.</strong> Its model is a script, not an AI.{' '}
          <span class="optional">
            The runtime is real. Set <code>DETENT_MODEL</code> to use a model of your own.
          </span>
        </p>
      )}
      <Screen {...route} />
    </div>
  );
}

function Screen({ screen, query }: Route): JSX.Element {
  const id = query.get('id');
  if (screen === 'inbox') return <InboxScreen query={query} />;
  if (screen === 'runs') return <RunsScreen query={query} />;
  if (screen === 'run' && id) return <RunScreen key={id} id={id} callId={query.get('call') ?? undefined} />;
  if (screen === 'schedules') return <SchedulesScreen />;
  if (screen === 'guardrails') return <GuardrailsScreen query={query} />;
  if (screen === 'plugins') return <PluginsScreen />;
  return (
    <main>
      <Empty title="There is no such screen">Choose one from the bar above.</Empty>
    </main>
  );
}
