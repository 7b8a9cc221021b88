/**
 * An address that is sent the feed, signed as Standard Webhooks.
 *
 * @example
 * const webhook: Webhook = { url: 'https://example.com/detent', secret, types: ['request.*'] };
 */
export interface Webhook {
  /** A user and password in it are sent as basic authentication. */
  url: string;
  /** `whsec_` and the base64 of at least 24 random bytes. */
  secret: string;
  /** Globs over the types of the feed's events. All of them by default. */
  types?: readonly string[];
  /** What its cursor is stored under, so that the URL can change and lose no event. */
  name?: string;
}
