import { hash } from 'node:crypto'

/** Seeded chance. */
export class Dice {
  #state: number

  constructor(seed: number) {
    this.#state = hash('sha1', String(seed), 'buffer').readInt32BE() | 1
  }

  /** From 0 up to 1. */
  next() {
    this.#state ^= this.#state << 13
    this.#state ^= this.#state >>> 17
    this.#state ^= this.#state << 5
    return (Math.imul(this.#state, 0x2c1b3c6d) >>> 0) / 2 ** 32
  }

  below(limit: number) {
    return Math.floor(this.next() * limit)
  }

  chance(probability: number) {
    return this.next() < probability
  }

  pick<T>(choices: readonly T[]) {
    return choices[this.below(choices.length)]
  }
}
