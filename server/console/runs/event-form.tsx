import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Run } from '../../../actors/api/shapes.ts';
import { api } from '../api/client.ts';
import { useCommand } from '../api/hooks.ts';
import { parsedJson, submitted } from '../parts/forms.ts';
import { useIdempotent } from '../parts/ids.ts';
import { Problem } from '../parts/notices.tsx';
import { sampleText } from '../parts/samples.ts';
import { useRefusal, useViewer } from '../viewer.ts';

/** Sends a workflow an event. Until a person chooses, it offers one that the run waits for. */
export function EventForm({ run }: { run: Run }): JSX.Element {
  const [withoutRun, withoutSignal] = [useRefusal('run'), useRefusal('signal')];
  const refusal = withoutSignal && withoutRun;
  const events = useViewer().workflows.find(({ name }) => name === run.agent)?.events ?? [];
  const command = useCommand();
  const once = useIdempotent('event');
  const [draft, setDraft] = useState<{ type?: string; fields?: string }>({});
  const [defer, setDefer] = useState(false);

  const awaited = run.blockedOn?.reason === 'event' ? run.blockedOn.detail?.split(', ') : undefined;
  const type = draft.type ?? awaited?.[0] ?? events[0]?.type ?? '';
  const fields = draft.fields ?? sampleText(events.find((event) => event.type === type)?.schema);
  // A wildcard stands for types that cannot be listed, and a workflow that runs only as a child lists none.
  const isListed = events.length > 0 && !events.some((event) => event.type.includes('*'));

  async function send(): Promise<void> {
    const given = parsedJson(fields, 'The fields') ?? {};
    if (typeof given !== 'object' || Array.isArray(given))
      throw new Error('The fields must be a JSON object.');
    const event = { ...given, type };
    await once(event, (id) => api.send(run.id, event, { id, defer }));
    setDraft({});
  }

  return (
    <form class="composer event-form" onSubmit={submitted(() => command.run(send))}>
      <Problem failure={command.failure} />
      <fieldset disabled={refusal !== undefined} title={refusal}>
        {isListed ? (
          <select
            aria-label="Event"
            value={type}
            onChange={(event) => setDraft({ type: event.currentTarget.value })}
          >
            {events.map((event) => (
              <option>{event.type}</option>
            ))}
          </select>
        ) : (
          <input
            required
            aria-label="Event"
            placeholder="The event's type"
            value={type}
            onInput={(event) => setDraft({ ...draft, type: event.currentTarget.value })}
          />
        )}
        <label class="row check" title="If the state cannot take it now, keep it until one can">
          <input
            type="checkbox"
            checked={defer}
            onChange={(event) => setDefer(event.currentTarget.checked)}
          />
          Defer
        </label>
        <button>Send event</button>
        <textarea
          class="mono"
          rows={1}
          spellcheck={false}
          aria-label="Fields"
          placeholder="Its fields as JSON, if it has any"
          value={fields}
          onInput={(event) => setDraft({ type, fields: event.currentTarget.value })}
        />
      </fieldset>
    </form>
  );
}
