// A click must land on the request that the person read. So a card keeps its place and its size, whatever others
// do, and one that has just appeared takes no click.
import type { RefObject } from 'preact';
import { useEffect, useLayoutEffect, useState } from 'preact/hooks';
import type { Request } from '../../../actors/api/shapes.ts';
import { useKept } from '../parts/place.ts';

/** Longer than the gap in a slow double tap, and shorter than it takes to read a card. */
const ARMING_MS = 900;

export interface Slot {
  request: Request;
  isListed: boolean;
}

/** Every request that this screen has shown, in its place, and then the new ones. Also what drops the closed. */
export function useSlots(name: string, listed: Request[] | undefined, most = Infinity): [Slot[], () => void] {
  const [seen, setSeen] = useKept<Request[]>(name, []);
  const shown = new Map([...seen, ...(listed ?? [])].map((request) => [request.id, request]));
  const requests = [...shown.values()].slice(0, most);
  if (requests.length !== seen.length || requests.some((request, at) => request !== seen[at]))
    setSeen(requests);
  const slots = requests.map((request) => ({ request, isListed: listed?.includes(request) ?? true }));
  return [slots, () => setSeen([])];
}

export function useIsArmed(): boolean {
  const [isArmed, setArmed] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setArmed(true), ARMING_MS);
    return () => clearTimeout(timer);
  }, []);
  return isArmed;
}

/** Sets `--height` to the tallest that the element has been at its present width. */
export function useSteadyHeight(ref: RefObject<HTMLElement | null>, name: string): void {
  const [size] = useKept(name, { width: 0, height: 0 });
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return undefined;
    const measure = (): void => {
      if (element.offsetWidth !== size.width) element.style.removeProperty('--height');
      else element.style.setProperty('--height', `${size.height}px`);
      size.width = element.offsetWidth;
      size.height = element.getBoundingClientRect().height;
      element.style.setProperty('--height', `${size.height}px`);
    };
    measure();
    // A change of size inside the observer's own callback would be reported as an error.
    const sizes = new ResizeObserver(() => requestAnimationFrame(() => element.isConnected && measure()));
    sizes.observe(element);
    return () => sizes.disconnect();
  }, []);
}
