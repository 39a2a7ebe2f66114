import { Dice } from '../simulation/dice.ts'

const KEYS = ['a', 'b', 'c']

/** Window sizes and waits, in milliseconds. They are small, so that records often fall on a boundary. */
export function randomSizes(dice: Dice) {
  const size = 2 + dice.below(10)
  const before = dice.below(8)
  return {
    size,
    advance: 1 + dice.below(size),
    grace: dice.pick([0, 0, 1, 4, 12]),
    before,
    after: (before ? 0 : 1) + dice.below(8),
  }
}

/**
 * Records that are out of order, late, tombstones, or without a key. A value is a letter and a serial number. Operators
 * take the letter for a key, and `x` for none.
 */
export function randomRecords(dice: Dice, count: number) {
  let time = dice.pick([0, 0, 100])
  return Array.from({ length: count }, (_, serial) => {
    time += dice.pick([0, 0, 1, 1, 2, 3, 5, 15])
    return {
      side: dice.pick(['left', 'right']),
      key: dice.chance(0.06) ? null : dice.pick(KEYS),
      value: dice.chance(0.15) ? null : `${dice.pick([...KEYS, 'x'])}${serial}`,
      ts: Math.max(0, time - (dice.chance(0.35) ? dice.below(dice.pick([4, 10, 30])) : 0)),
    }
  })
}

/** Its last record closes every window. */
export function randomHistory(operator: string, seed: number) {
  const dice = new Dice(seed)
  const last = { side: 'left', key: 'z', value: 'x99', ts: 2000 }
  return { operator, seed, sizes: randomSizes(dice), records: [...randomRecords(dice, 10 + dice.below(15)), last] }
}
