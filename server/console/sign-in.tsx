import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Failure } from './api/http.ts';
import { currentToken, keepToken } from './api/token.ts';
import logo from './logo.svg';
import { focusOnMount, submitted } from './parts/forms.ts';
import { Problem } from './parts/notices.tsx';

export function SignIn({ failure, onToken }: { failure: Failure; onToken: () => void }): JSX.Element {
  const [token, setToken] = useState('');
  const isFirstVisit = failure.status === 401 && currentToken() === undefined;
  const refusal = failure.status === 401 ? { message: 'The server does not know that token.' } : failure;

  function signIn(): void {
    keepToken(token.trim());
    onToken();
  }

  return (
    <main class="sign-in">
      <form class="card" onSubmit={submitted(signIn)}>
        <img src={logo} alt="" width={36} height={36} />
        <h1>Sign in to Detent</h1>
        <p class="quiet">
          Open the link that <code>detent serve</code> printed, or paste a token. This tab keeps it until it
          closes.
        </p>
        <label class="field">
          Token
          <input
            type="password"
            required
            pattern="\s*[!-~]+\s*"
            title="Printable ASCII, without spaces"
            autocomplete="off"
            ref={focusOnMount}
            value={token}
            onInput={(event) => setToken(event.currentTarget.value)}
          />
        </label>
        {!isFirstVisit && <Problem failure={refusal} />}
        <button class="primary">Sign in</button>
      </form>
    </main>
  );
}
