import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Run } from '../../../actors/api/shapes.ts';
import { api, hasEnded } from '../api/client.ts';
import { useCommand } from '../api/hooks.ts';
import { submitOnEnter, submitted } from '../parts/forms.ts';
import { useIdempotent } from '../parts/ids.ts';
import { Problem } from '../parts/notices.tsx';
import { linkToRun } from '../route.ts';
import { useRefusal } from '../viewer.ts';

/** A reply opens the screen of another run, whose composer takes the focus over. */
let repliedWith: string | undefined;

function keepChatting(element: HTMLTextAreaElement | null): void {
  if (!element || location.hash !== repliedWith) return;
  repliedWith = undefined;
  queueMicrotask(() => element.focus());
}

/** Steers the session's latest run while it is under way. After its end, it starts the session's next run. */
export function Composer({ run }: { run: Run }): JSX.Element {
  const refusal = useRefusal('run');
  const command = useCommand();
  const once = useIdempotent('run');
  const [unsent, setUnsent] = useState<string>();
  const [text, setText] = useState('');

  async function send(): Promise<void> {
    // If the response to a start was lost, `run` may by now be the very run that it started.
    if (hasEnded(run) || text === unsent) {
      setUnsent(text);
      const { agent, sessionId, tenant } = run;
      const next = await once(text, (id) => api.start(agent, text, { id, sessionId, tenant }));
      repliedWith = linkToRun(next.id);
      location.assign(repliedWith);
    } else await api.steer(run.id, text);
    // The person may have gone on typing.
    setText((typed) => (typed.startsWith(text) ? typed.slice(text.length).trimStart() : typed));
  }

  return (
    <form class="composer" onSubmit={submitted(() => command.run(send))}>
      <Problem failure={command.failure} />
      <fieldset disabled={refusal !== undefined}>
        <textarea
          required
          rows={1}
          aria-label="Message"
          placeholder={refusal ?? (hasEnded(run) ? 'Continue the conversation…' : 'Steer this run…')}
          ref={keepChatting}
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
          onKeyDown={submitOnEnter}
        />
        <button>{hasEnded(run) ? 'Send' : 'Steer'}</button>
      </fieldset>
      {text && run.requests.some(({ type }) => type === 'approval') && (
        <small>Steering withdraws the approvals that wait.</small>
      )}
    </form>
  );
}
