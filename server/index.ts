export { createApp } from './http/app.ts';

export type { AppLimits, AppOptions, Authenticate, Caller } from './http/options.ts';
