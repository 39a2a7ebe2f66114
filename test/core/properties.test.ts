import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { compareUtf8 } from '../../core/bytes.ts'
import { toKey } from '../../core/key.ts'
import { MAX_KEY_BYTES } from '../../core/limits.ts'
import { string } from '../../core/serde.ts'
import { toMs } from '../../core/units.ts'

const SEEDED = { seed: 2027, numRuns: 1000 }
const anyText = fc
  .array(fc.constantFrom('a', 'A', 'à', ' ', '\0', '\ufeff', '\uffff', '\ud83d', '\ude00'), { maxLength: 4 })
  .map((units) => units.join(''))

function accepted(text: string) {
  try {
    return toKey(text) === text
  } catch {
    return false
  }
}

test('an accepted key comes back from its bytes, so two keys never share any', async () => {
  const property = fc.property(anyText, anyText, (one, other) => {
    expect(accepted(one)).toBe(string().decode(Buffer.from(one)) === one)
    if (accepted(one) && accepted(other)) expect(compareUtf8(one, other) === 0).toBe(one === other)
  })
  await fc.assert(property, SEEDED)
})

test('the limit on a key counts bytes, in any script', async () => {
  const property = fc.property(
    fc.constantFrom('a', 'à', '€', '😀'),
    fc.integer({ min: 200, max: 1100 }),
    (char, count) => {
      expect(accepted(char.repeat(count))).toBe(Buffer.byteLength(char) * count <= MAX_KEY_BYTES)
    },
  )
  await fc.assert(property, SEEDED)
})

test('a duration is the same in any unit, and is refused with anything around it', async () => {
  const stray = fc.constantFrom(' ', '-', '+', 's', '\n', '1e')
  const property = fc.property(fc.integer({ min: 1, max: 36_500 }), stray, (days, extra) => {
    const spellings = [`${days}d`, `${24 * days}h`, `${1440 * days}m`, `${86_400 * days}s`, `${86_400_000 * days}ms`]
    expect(new Set(spellings.map(toMs))).toEqual(new Set([86_400_000 * days]))
    for (const bad of [`${extra}${days}d`, `${days}d${extra}`]) expect(() => toMs(bad)).toThrow('must be a duration')
  })
  await fc.assert(property, SEEDED)
})
