export interface Repeats {
  readonly seed: number
  /** The share of events that repeat a recent one. */
  readonly duplicateShare: number
  /** From this event on, every other one repeats an order from before it. */
  readonly replayFrom?: number
}

/** Random numbers that can be read at any point. `draw` tells apart those of one point; 0 and 1 are taken. */
export interface Draws {
  random(at: number, draw: number): number
  below(limit: number, at: number, draw: number): number
  /** The number of the event that first carried what this one does. */
  orderAt(event: number): number
}

const DUPLICATE_REACH = 10_000
const DRAW = { duplicate: 0, earlier: 1 } as const

/** MurmurHash3's finalizer. */
function mix(word: number): number {
  const first = Math.imul(word ^ (word >>> 16), 0x85ebca6b)
  const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35)
  return (second ^ (second >>> 16)) >>> 0
}

export function draws({ seed, duplicateShare, replayFrom = Infinity }: Repeats): Draws {
  const salt = mix(seed)
  const random = (at: number, draw: number): number => mix(mix(at ^ salt) + Math.imul(draw + 1, 0x9e3779b9)) / 2 ** 32
  const below = (limit: number, at: number, draw: number): number => Math.floor(random(at, draw) * limit)

  function orderAt(event: number): number {
    if (event >= replayFrom && event % 2 === 1) return orderAt(below(replayFrom, event, DRAW.earlier))
    if (event === 0 || random(event, DRAW.duplicate) >= duplicateShare) return event
    return orderAt(event - 1 - below(Math.min(event, DUPLICATE_REACH), event, DRAW.earlier))
  }

  return { random, below, orderAt }
}
