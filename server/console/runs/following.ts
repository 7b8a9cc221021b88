import type { RefObject } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';

const NEAR_END_PX = 40;
/** While a request takes clicks, and once one has been answered, the conversation holds still under the pointer. */
const HOLDING = '.request-card fieldset:enabled, .request-card:is(.closed, .for-others)';

/**
 * Follows new content, until the reader scrolls up, opens an entry or has a request in view. Scrolling to the end
 * resumes it. Gives whether the end is out of sight, and what scrolls there.
 */
export function useFollowing(
  ref: RefObject<HTMLElement | null>,
  startsAtEnd: boolean,
): [boolean, () => void] {
  const [isBehind, setBehind] = useState(false);
  const isFollowing = useRef(startsAtEnd);

  useLayoutEffect(() => {
    const scroller = ref.current;
    if (!scroller?.firstElementChild) return undefined;
    if (!startsAtEnd) scroller.querySelector('[aria-current]')?.scrollIntoView();
    const life = new AbortController();
    const isAtEnd = (): boolean =>
      scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_END_PX;
    const isInView = (element: Element): boolean => {
      const [frame, { top, bottom }] = [scroller.getBoundingClientRect(), element.getBoundingClientRect()];
      return bottom > frame.top && top < frame.bottom;
    };

    let lastTop = scroller.scrollTop;
    const onScroll = (): void => {
      if (scroller.scrollTop < lastTop) isFollowing.current &&= isAtEnd();
      else if (scroller.scrollTop > lastTop) isFollowing.current ||= isAtEnd();
      lastTop = scroller.scrollTop;
      setBehind(!isAtEnd());
    };
    const onClick = ({ target }: Event): void => {
      if (target instanceof Element && target.closest('summary, .receipt, .fold'))
        isFollowing.current = false;
    };
    const growth = new ResizeObserver(() => {
      const isHeld = [...scroller.querySelectorAll(HOLDING)].some(isInView);
      if (isFollowing.current && !isHeld) scroller.scrollTop = scroller.scrollHeight;
      setBehind(!isAtEnd());
    });
    scroller.addEventListener('scroll', onScroll, life);
    scroller.addEventListener('click', onClick, life);
    growth.observe(scroller.firstElementChild);
    growth.observe(scroller);
    return () => {
      life.abort();
      growth.disconnect();
    };
  }, []);

  return [isBehind, () => ref.current?.scrollTo({ top: ref.current.scrollHeight })];
}
