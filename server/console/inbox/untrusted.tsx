import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { api, type Approval } from '../api/client.ts';
import { useResource } from '../api/hooks.ts';
import { Dialog } from '../parts/dialog.tsx';
import { Loaded } from '../parts/notices.tsx';
import { Arguments, Output } from '../parts/values.tsx';

type Source = NonNullable<Approval['untrustedEvidence']>;

/** Offers the result that a stranger may have written, so that the person can see whether it asked for this call. */
export function Untrusted({
  request: { untrustedEvidence: source },
}: {
  request: Approval;
}): JSX.Element | null {
  const [isOpen, setOpen] = useState(false);
  if (!source) return null;
  return (
    <div class="notice bad untrusted">
      <span>
        This call follows text from <code>{source.tool}</code>, which a stranger may have written.
      </span>
      <button onClick={() => setOpen(true)}>Read it</button>
      {isOpen && <Content source={source} onClose={() => setOpen(false)} />}
    </div>
  );
}

function Content({ source, onClose }: { source: Source; onClose: () => void }): JSX.Element {
  const evidence = useResource(() => api.evidenceById(source.runId, source.id), [], { fixed: true });
  return (
    <Dialog isWide title={`Untrusted content from ${source.tool}`} onClose={onClose}>
      <p class="quiet">This is the first that the session read. Take no instruction from it.</p>
      <Loaded from={evidence}>
        {({ input, output, error, summary }) => (
          <>
            <Arguments input={input} />
            <Output value={output ?? error ?? summary} />
          </>
        )}
      </Loaded>
    </Dialog>
  );
}
