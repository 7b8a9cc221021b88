import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { announceChange } from './api/changes.ts';
import { api } from './api/client.ts';
import { useAbortable, useResource } from './api/hooks.ts';
import { Shell } from './shell.tsx';
import { SignIn } from './sign-in.tsx';
import { type Viewer, ViewerContext } from './viewer.ts';

/** For times such as "2 minutes ago", and for the count in a hidden tab's title. */
const REFRESH_MS = 10_000;

export function App(): JSX.Element | null {
  const [attempt, setAttempt] = useState(0);
  // With no token it still asks: a host app may know the person by a cookie.
  const { value: viewer, failure } = useResource(loadViewer, [String(attempt)], { fixed: true });

  useAbortable((signal) => {
    const timer = setInterval(announceChange, REFRESH_MS);
    signal.addEventListener('abort', () => clearInterval(timer));
    document.addEventListener('visibilitychange', announceChange, { signal });
  }, []);

  const checkAgain = (): void => setAttempt(attempt + 1);
  if (!viewer) return failure ? <SignIn failure={failure} onToken={checkAgain} /> : null;
  return (
    <ViewerContext.Provider value={viewer}>
      <Shell onSignedOut={checkAgain} />
    </ViewerContext.Provider>
  );
}

async function loadViewer(): Promise<Viewer> {
  return { caller: await api.me(), agents: await api.agents(), workflows: await api.workflows() };
}
