import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { api } from '../api/client.ts';
import { useCommand } from '../api/hooks.ts';
import { Dialog } from '../parts/dialog.tsx';
import { focusOnMount, parsedJson, submitOnEnter } from '../parts/forms.ts';
import { useIdempotent } from '../parts/ids.ts';
import { sampleText } from '../parts/samples.ts';
import { linkToRun } from '../route.ts';
import { isDemo, useRefusal, useViewer } from '../viewer.ts';

export function NewRun(): JSX.Element {
  const { agents, workflows } = useViewer();
  const refusal = useRefusal('run');
  const command = useCommand();
  const once = useIdempotent('run');
  const [isOpen, setOpen] = useState(false);
  const [agent, setAgent] = useState((agents[0] ?? workflows[0])?.name ?? '');
  const [input, setInput] = useState('');
  const [goalLines, setGoalLines] = useState('');
  const [typedJson, setTypedJson] = useState<string>();
  const workflow = workflows.find(({ name }) => name === agent);
  const json = typedJson ?? sampleText(workflow?.inputSchema);
  const isForDemo = agents.some((known) => known.name === agent && isDemo(known));

  function choose(name: string): void {
    setAgent(name);
    setTypedJson(undefined);
  }

  async function start(): Promise<void> {
    const goals = goalLines.split('\n').filter((line) => line.trim() !== '');
    const given = workflow ? parsedJson(json, 'The input') : input;
    const options = workflow || goals.length === 0 ? {} : { goals };
    const run = await once([agent, given, options], (id) => api.start(agent, given, { ...options, id }));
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
            {workflows.length > 0 ? 'Agent or workflow' : 'Agent'}
            <select value={agent} onChange={(event) => choose(event.currentTarget.value)}>
              {agents.map(({ name, model }) => (
                <option value={name}>
                  {name} · {model}
                </option>
              ))}
              {workflows.map(({ name }) => (
                <option value={name}>{name} · workflow</option>
              ))}
            </select>
          </label>
          {workflow ? (
            <label class="field">
              Input
              <textarea
                class="mono"
                rows={6}
                spellcheck={false}
                placeholder="JSON, if it takes any"
                value={json}
                onInput={(event) => setTypedJson(event.currentTarget.value)}
              />
            </label>
          ) : (
            <>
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
            </>
          )}
        </Dialog>
      )}
    </>
  );
}
