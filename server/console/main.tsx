import { render } from 'preact';
import { takeTokenFromAddress } from './api/token.ts';
import { App } from './app.tsx';

takeTokenFromAddress();
// A link with a token, pasted into a tab that is already open, changes only the fragment.
addEventListener('hashchange', () => {
  if (takeTokenFromAddress()) location.reload();
});

render(<App />, document.body);
