import { type Client, isCluster, unavailable } from './client.ts';
import { type ScriptArgument, type ScriptName, SCRIPTS } from './scripts.ts';

type Scripted = Record<ScriptName | `${ScriptName}Buffer`, (...args: ScriptArgument[]) => Promise<unknown>>;

/** The keys and channels of one deployment, and the connection that runs the scripts on them. */
export class Namespace {
  readonly prefix: string;
  readonly channelPrefix: string;
  readonly #client: Client;

  constructor(client: Client, prefix: string) {
    this.#client = client;
    this.prefix = prefix;
    // The databases of a server have their own keys, but share its channels.
    const database = isCluster(client) ? 0 : client.options.db;
    this.channelPrefix = database ? `${prefix}db${database}:` : prefix;
    for (const [name, lua] of Object.entries(SCRIPTS)) client.defineCommand(name, { numberOfKeys: 2, lua });
  }

  /**
   * The client, corked so that the commands of this tick go in one write. ioredis's auto-pipelining does that
   * too, but makes a lone command wait for the next turn of the event loop, and a run is a chain of those.
   */
  get client(): Client {
    const client = this.#client;
    const socket = isCluster(client) || client.status !== 'ready' ? undefined : client.stream;
    if (socket?.writableCorked === 0) {
      socket.cork();
      process.nextTick(() => socket.uncork());
    }
    return client;
  }

  /** With `Buffer` after its name, a script gives bytes in place of strings. */
  run<Reply>(script: keyof Scripted, ...args: ScriptArgument[]): Promise<Reply> {
    const reply = (this.client as Client & Scripted)[script](this.prefix, this.channelPrefix, ...args);
    return this.reply(reply as Promise<Reply>);
  }

  /** Turns a command's failure into `store_unavailable`. */
  reply<Reply>(command: Promise<Reply>): Promise<Reply> {
    return command.catch((error: unknown) => {
      throw unavailable(this.#client, error);
    });
  }
}
