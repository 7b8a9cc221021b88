import type { ComponentChildren, JSX } from 'preact';
import { useRef } from 'preact/hooks';
import { linkTo, type Query } from '../route.ts';
import { useKeptScroll } from './place.ts';

interface PageProps {
  title: string;
  about: string;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function Page({ title, about, actions, children }: PageProps): JSX.Element {
  const scroller = useRef<HTMLElement>(null);
  useKeptScroll(scroller);
  return (
    <main class="page" ref={scroller}>
      <div class="page-column">
        <header class="page-header">
          <div>
            <h1>{title}</h1>
            <p class="quiet">{about}</p>
          </div>
          {actions}
        </header>
        {children}
      </div>
    </main>
  );
}

/** The cursor is part of the address, so the browser's Back goes to the page before. */
export function Pager({
  screen,
  query,
  next,
}: {
  screen: string;
  query: Query;
  next?: string;
}): JSX.Element | null {
  if (!query.cursor && !next) return null;
  return (
    <nav class="row pager" aria-label="Pages">
      {query.cursor && (
        <a class="button" href={linkTo(screen, { ...query, cursor: undefined })}>
          First page
        </a>
      )}
      {next && (
        <a class="button" href={linkTo(screen, { ...query, cursor: next })}>
          Next page
        </a>
      )}
    </nav>
  );
}
