import http from 'node:http';
import { complain } from '../terminal/output.ts';

/** `0.0.0.0` is here because `OLLAMA_HOST` often names it. */
const LOOPBACK = 'localhost,.localhost,127.0.0.1,0.0.0.0,[::1]';

/** The lower-case name wins, as in curl. */
function setting(name: string): string | undefined {
  return process.env[name.toLowerCase()]?.trim() || process.env[name]?.trim() || undefined;
}

function proxyUrl(name: string): string | undefined {
  const value = setting(name);
  return value && !value.includes('://') ? `http://${value}` : value;
}

/** Sends this process's requests through `HTTPS_PROXY` and `HTTP_PROXY`, except those to loopback and `NO_PROXY`. */
export function useProxyFromEnv(): void {
  const proxies = { HTTP_PROXY: proxyUrl('HTTP_PROXY'), HTTPS_PROXY: proxyUrl('HTTPS_PROXY') };
  if (!proxies.HTTP_PROXY && !proxies.HTTPS_PROXY) return;
  if (!http.setGlobalProxyFromEnv) {
    if (process.env.NODE_USE_ENV_PROXY) return;
    return complain(
      `A proxy is set, but Node ${process.versions.node} does not use it by itself. ` +
        'Use the latest Node 24, or set NODE_USE_ENV_PROXY=1 with Node 22.21 or later.',
    );
  }
  const bypassed = setting('NO_PROXY') ?? '';
  try {
    http.setGlobalProxyFromEnv({ ...proxies, NO_PROXY: bypassed === '*' ? '*' : `${LOOPBACK},${bypassed}` });
  } catch {
    // Node's message quotes the address, which may hold a password.
    complain('HTTPS_PROXY or HTTP_PROXY is not an address such as http://proxy:8080, so no proxy is used.');
  }
}
