import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { signIn } from './client.ts';
import { Card, MessageList } from './parts.tsx';

export function SignIn({ onSignedIn }: { onSignedIn(): void }): VNode {
  const [error, setError] = useState<string>();
  const submit = async (event: SubmitEvent): Promise<void> => {
    event.preventDefault();
    setError(undefined);
    const token = String(new FormData(event.currentTarget as HTMLFormElement).get('token')).trim();
    try {
      if (await signIn(token)) onSignedIn();
      else setError('That is not the token.');
    } catch {
      setError('The tracker does not answer.');
    }
  };
  return (
    <form class="sign-in" onSubmit={submit} onInput={() => setError(undefined)}>
      <Card title="Sign in">
        <label>
          <span>
            The value of <code>httpToken</code> in <code>sys.properties</code>
          </span>
          <input name="token" type="password" required pattern="\s*[!-~]+\s*" autofocus />
        </label>
        <MessageList errors={error === undefined ? [] : [error]} />
        <button class="primary">Sign in</button>
      </Card>
    </form>
  );
}
