import { hash } from 'node:crypto';

/** Every choice in a simulation comes from here, so its seed fixes them all. */
export class Dice {
  readonly #seed: number;
  #throws = 0;

  constructor(seed: number) {
    this.#seed = seed;
  }

  readonly random = () => Number.parseInt(this.id().slice(0, 12), 16) / 2 ** 48;
  readonly id = () => hash('md5', `${this.#seed} ${this.#throws++}`).slice(0, 16);

  chance(probability: number) {
    return probability > 0 && this.random() < probability;
  }

  /** Both ends included. */
  between(low: number, high: number) {
    return low + Math.floor(this.random() * (high - low + 1));
  }

  pick<Item>(items: readonly Item[]) {
    return items[this.between(0, items.length - 1)]!;
  }
}
