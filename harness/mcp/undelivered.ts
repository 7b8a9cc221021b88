/** A message that provably did not reach a tool: it was never sent, or was refused at the door. */
export class Undelivered extends Error {
  override readonly name: string = 'Undelivered';
}

/** Undelivered because the session is over. A new session may take the same message. */
export class SessionGone extends Undelivered {
  override readonly name: string = 'SessionGone';
}
