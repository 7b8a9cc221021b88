// What a screen keeps for the browser's Back: it belongs to one entry of the history, and to whoever is signed in.
import type { RefObject } from 'preact';
import { type Dispatch, type StateUpdater, useLayoutEffect, useState } from 'preact/hooks';
import { randomId } from './ids.ts';

const MOST_PLACES = 20;

const places = new Map<string, Map<string, unknown>>();

let latest: { hash: string; id: string } | undefined;

/** Names the current entry of the history. A link to the address that is already open leads to the same place. */
export function placeId(): string {
  if (typeof history.state?.place !== 'string') {
    history.replaceState({ place: latest?.hash === location.hash ? latest.id : randomId('place') }, '');
  }
  latest = { hash: location.hash, id: history.state.place };
  return latest.id;
}

function currentPlace(): Map<string, unknown> {
  const id = placeId();
  const place = places.get(id) ?? new Map<string, unknown>();
  places.delete(id);
  places.set(id, place);
  const [oldest = id] = places.keys();
  if (places.size > MOST_PLACES) places.delete(oldest);
  return place;
}

export function forgetPlaces(): void {
  places.clear();
}

/** State that is there again when the person comes back to the entry at which the component was mounted. */
export function useKept<Value>(name: string, initial: Value): [Value, Dispatch<StateUpdater<Value>>] {
  const [place] = useState(currentPlace);
  const [value, setValue] = useState(() => (place.has(name) ? (place.get(name) as Value) : initial));
  place.set(name, value);
  return [value, setValue];
}

/** Scrolls to where the person left this entry, as soon as the content is tall enough. */
export function useKeptScroll(scroller: RefObject<HTMLElement | null>): void {
  useLayoutEffect(() => {
    const [element, place] = [scroller.current, currentPlace()];
    if (!element?.firstElementChild) return undefined;
    const [id, top] = [placeId(), Number(place.get('scroll') ?? 0)];
    const growth = new ResizeObserver(() => {
      element.scrollTop = top;
      if (element.scrollTop >= top - 1) growth.disconnect();
    });
    growth.observe(element.firstElementChild);
    const keep = (): unknown => placeId() === id && place.set('scroll', element.scrollTop);
    const giveUp = (): void => growth.disconnect();
    const life = new AbortController();
    element.addEventListener('scroll', keep, life);
    for (const type of ['wheel', 'pointerdown', 'keydown']) element.addEventListener(type, giveUp, life);
    return () => {
      giveUp();
      life.abort();
    };
  }, [placeId()]);
}
