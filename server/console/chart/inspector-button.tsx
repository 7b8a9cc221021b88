import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { Dialog } from '../parts/dialog.tsx';
import { Problem } from '../parts/notices.tsx';
import { INSPECTOR, openInspector } from './inspector.ts';

export function InspectorButton({ runId }: { runId: string }): JSX.Element {
  const [state, setState] = useState<'closed' | 'asking' | 'blocked'>('closed');
  return (
    <>
      <button class="plain inspect" onClick={() => setState('asking')}>
        Open in Stately inspector
      </button>
      {state !== 'closed' && (
        <Dialog
          title="Open a third party's page?"
          confirm={`Open ${INSPECTOR.host}`}
          onConfirm={() => setState(openInspector(runId) ? 'closed' : 'blocked')}
          onClose={() => setState('closed')}
        >
          <p>
            The inspector is a page at <code>{INSPECTOR.host}</code>. Stately runs it, not Detent, and it
            needs the internet.
          </p>
          <dl class="fields">
            <dt>It gets</dt>
            <dd>The run's id, the statecharts, and the names and times of states and events</dd>
            <dt>It never gets</dt>
            <dd>Messages, arguments, results or your token</dd>
          </dl>
          {state === 'blocked' && (
            <Problem
              failure={{ message: 'The browser blocked the window. Allow pop-ups here, and try again.' }}
            />
          )}
        </Dialog>
      )}
    </>
  );
}
