import { useRef } from 'preact/hooks';

/** `crypto.randomUUID` is missing from a page that is served over plain HTTP. */
export function randomId(prefix: string): string {
  const digits = [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => (byte % 36).toString(36));
  return `${prefix}_${digits.join('')}`;
}

type Sender = <Result>(content: unknown, send: (id: string) => Promise<Result>) => Promise<Result>;

/** Sends the same content under the same id until it succeeds, so a lost response cannot make it happen twice. */
export function useIdempotent(prefix: string): Sender {
  const ids = useRef(new Map<string, string>()).current;
  return async (content, send) => {
    const key = JSON.stringify(content);
    const id = ids.get(key) ?? randomId(prefix);
    ids.set(key, id);
    const result = await send(id);
    ids.delete(key);
    return result;
  };
}
