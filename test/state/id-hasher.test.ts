import { expect, test } from 'vitest'
import { type Hash, IdHasher } from '../../state/ledger/id-hasher.ts'
import { hasher } from './cache-rig.ts'

const wordsOf = ({ h0, h1, h2, h3 }: Hash) => [h0, h1, h2, h3]

test('the hash is part of the stored format, and never changes', () => {
  expect(wordsOf(hasher.hash('warehouse-42', 'order-é😀'))).toMatchInlineSnapshot(`
    [
      -2057352452,
      1262025797,
      -1242645977,
      1737633871,
    ]
  `)
})

test('the secret, the border between key and id, and trailing zeros all count', () => {
  const hashes = [new IdHasher(Buffer.alloc(16)).hash('', '')]
  for (let key = 0; key < 30; key++) {
    for (let id = 0; id < 30; id++) hashes.push(hasher.hash('\0'.repeat(key), '\0'.repeat(id)))
  }
  expect(new Set(hashes.map(({ h0, h1 }) => `${h0} ${h1}`)).size).toBe(hashes.length)
})

test('any one bit of a key or an id flips each bit of the hash half the time', () => {
  const samples = 256
  let worst = 0
  for (let at = 0; at < 30; at++) {
    for (const bit of [0, 7, 15]) {
      const flips = new Array<number>(128).fill(0)
      for (let sample = 0; sample < samples; sample++) {
        const text = String(sample).padStart(30, 'x')
        const other = text.slice(0, at) + String.fromCharCode(text.charCodeAt(at) ^ (1 << bit)) + text.slice(at + 1)
        const [a, b] = [text, other].map((each) => wordsOf(hasher.hash(each.slice(0, 13), each.slice(13))))
        for (let out = 0; out < 128; out++) flips[out] += ((a[out >> 5] ^ b[out >> 5]) >>> out) & 1
      }
      worst = Math.max(worst, ...flips.map((count) => Math.abs(count / samples - 0.5)))
    }
  }
  // Five standard deviations.
  expect(worst).toBeLessThan(0.16)
})

test('consecutive ids spread evenly over every byte of the hash', () => {
  const counts = Array.from({ length: 16 }, () => new Array<number>(256).fill(0))
  for (let id = 0; id < 256 * 200; id++) {
    const words = wordsOf(hasher.hash('key', String(id)))
    for (let byte = 0; byte < 16; byte++) counts[byte][(words[byte >> 2] >>> (8 * byte)) & 255]++
  }
  const chiSquares = counts.map((bins) => bins.reduce((sum, count) => sum + (count - 200) ** 2 / 200, 0))
  // With 255 degrees of freedom the mean is 255 and the standard deviation 23.
  expect(Math.max(...chiSquares)).toBeLessThan(350)
})
