/** Kept beside the models and not on them, so that printing or copying a model shows no key. */
const credentials = new WeakMap<object, { secrets: (string | undefined)[]; variable: string }>();

/** The usual shapes of a key, for models whose key Detent was never given. */
const KEY_SHAPES = [
  /\b(?:sk|gsk|xai|hf|pplx|nvapi)[-_][\w*-]{12,}/g,
  /\bAIza[\w-]{20,}/g,
  /(?<=\bBearer )[\w.~+/=-]{12,}/g,
  /(?<=\b(?:api[ _-]?key(?: provided)?: |key=))[\w*+/=-]{8,}/gi,
  /(?<=:\/\/)[^\s/@]+(?=@)/g,
];

const MASK = '[redacted]';
/** Of a header or a query parameter. */
const SECRET_NAME = /auth|key|token|secret|cookie|password|^sig|^code$/i;

export function rememberKey(
  model: object,
  key: string | undefined,
  variable: string,
  query?: URLSearchParams,
): void {
  const inQuery = [...(query ?? [])].filter(([name]) => SECRET_NAME.test(name));
  const secrets = inQuery.flatMap(([, value]) => [value, encodeURIComponent(value)]);
  credentials.set(model, { secrets: [key, ...secrets], variable });
}

export function shareKey(model: object, copy: object): void {
  const known = credentials.get(model);
  if (known) credentials.set(copy, known);
}

/** The variable that this model's key is usually read from. */
export function keyVariableOf(model: object): string | undefined {
  return credentials.get(model)?.variable;
}

/** Masks the model's key, credentials among the headers, and whatever else looks like a key. */
export function scrubKeys(
  text: string,
  model: object,
  headers: Record<string, string | undefined> = {},
): string {
  const headerSecrets = Object.entries(headers)
    .filter(([name]) => SECRET_NAME.test(name))
    .map(([, value]) => value?.trim().replace(/^(Bearer|Basic) /i, ''));
  let scrubbed = text;
  for (const secret of [...(credentials.get(model)?.secrets ?? []), ...headerSecrets]) {
    if (secret) scrubbed = maskSecret(scrubbed, secret);
  }
  return KEY_SHAPES.reduce((rest, shape) => rest.replaceAll(shape, MASK), scrubbed);
}

function maskSecret(text: string, secret: string): string {
  if (!/^\w{1,7}$/.test(secret)) return text.replaceAll(secret, MASK);
  // A local server's key is often a placeholder such as `x`, which is also part of ordinary words.
  return text.replaceAll(new RegExp(`\\b${secret}\\b`, 'g'), MASK);
}
