import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { api } from '../api/client.ts';
import { useCommand } from '../api/hooks.ts';
import { Dialog } from '../parts/dialog.tsx';
import { focusOnMount, submitOnEnter } from '../parts/forms.ts';
import { linkToRun } from '../route.ts';
import { isDemo, useRefusal, useViewer } from '../viewer.ts';

export function NewRun(): JSX.Element {
  const { agents } = useViewer();
  const refusal = useRefusal('run');
  const command = useCommand();
  const [isOpen, setOpen] = useState(false);
  const [agent, setAgent] = useState(agents[0]?.name ?? '');
  const [input, setInput] = useState('');
  const [goalLines, setGoalLines] = useState('');
  const isForDemo = agents.some((known) => known.name === agent && isDemo(known));

  async function start(): Promise<void> {
    const goals = goalLines.split('\n').filter((line) => line.trim() !== '');
    const run = await api.start(agent, input, { goals: goals.length > 0 ? goals : undefined });
    location.assign(linkToRun(run.id));
  }

  return (
    <>
      <button class="primary" disabled={refusal !== undefined} title={refusal} onClick={() => setOpen(true)}>
        New run
      </button>
      {isOpen && (
        <Dialog
          title="New run"
          confirm="Start"
          command={command}
          onConfirm={() => command.run(start)}
          onClose={() => setOpen(false)}
        >
          <label class="field">
            Agent
            <select value={agent} onChange={(event) => setAgent(event.currentTarget.value)}>
              {agents.map(({ name, model }) => (
                <option value={name}>
                  {name} · {model}
                </option>
              ))}
            </select>
          </label>
          <label class="field">
            Request
            <textarea
              required
              rows={4}
              ref={focusOnMount}
              placeholder={isForDemo ? 'Try “Refund order 2001”' : 'What should the agent do?'}
              value={input}
              onInput={(event) => setInput(event.currentTarget.value)}
              onKeyDown={submitOnEnter}
            />
          </label>
          <label class="field">
            Goals (optional)
            <textarea
              rows={2}
              value={goalLines}
              onInput={(event) => setGoalLines(event.currentTarget.value)}
            />
            <small>One per line. The agent cannot give a plain answer while one is open.</small>
          </label>
        </Dialog>
      )}
    </>
  );
}
