// Changes to shadow mode, stored one after another, so that every click counts.
import { useRef, useState } from 'preact/hooks';
import type { Guardrails } from '../../../actors/api/shapes.ts';
import { announceChange } from '../api/changes.ts';
import { api } from '../api/client.ts';
import { type Failure, failureOf } from '../api/http.ts';

type Setting = Guardrails['shadow'];

/** With no tool, it is for the whole agent. */
export interface Flip {
  tool?: string;
  isOn: boolean;
}

interface Flips {
  /** The latest that the server has said. */
  stored: Setting;
  pending: Flip[];
  failure?: Failure;
  add: (flip: Flip) => void;
}

export function isOnIn(setting: Setting, tool: string | undefined): boolean {
  return Array.isArray(setting) ? tool !== undefined && setting.includes(tool) : setting;
}

export function useFlips(agent: string, loaded: { shadow: Setting }): Flips {
  const [pending, setPending] = useState<Flip[]>([]);
  const [failure, setFailure] = useState<Failure>();
  // A flip's own response stands until the screen has loaded the settings again.
  const [answer, setAnswer] = useState<{ shadow: Setting; over: typeof loaded }>();
  const latest = useRef(loaded);
  latest.current = loaded;
  const queue = useRef(Promise.resolve());

  async function store(flip: Flip): Promise<void> {
    try {
      const { shadow } = await api.setGuardrails(agent, { shadow: await settingAfter(agent, flip) });
      setAnswer({ shadow, over: latest.current });
    } catch (error) {
      setFailure(failureOf(error));
    }
    setPending((all) => all.slice(1));
    announceChange();
  }

  function add(flip: Flip): void {
    setFailure(undefined);
    setPending((all) => [...all, flip]);
    queue.current = queue.current.then(() => store(flip));
  }

  return { stored: (answer?.over === loaded ? answer : loaded).shadow, pending, failure, add };
}

async function settingAfter(agent: string, { tool, isOn }: Flip): Promise<Setting> {
  if (tool === undefined) return isOn;
  // The list is replaced whole, and the one on screen may lack another person's change.
  const { shadow } = await api.guardrails(agent);
  if (shadow === true && isOn) return true;
  const names = shadow === true ? (await api.tools(agent)).map(({ name }) => name) : shadow || [];
  const others = names.filter((name) => name !== tool);
  return isOn ? [...others, tool] : others;
}
