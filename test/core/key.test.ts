import { expect, test } from 'vitest'
import { compareUtf8 } from '../../core/bytes.ts'
import { toId, toKey } from '../../core/key.ts'
import { MAX_KEY_BYTES } from '../../core/limits.ts'

test('an integer and its decimal text are one key', () => {
  expect([42, '42', -7, -0, '', '😀'].map(toKey)).toEqual(['42', '42', '-7', '0', '', '😀'])
})

test.each([[null], [undefined], [1.5], [Number.NaN], [2 ** 53], [1n], [true], [{}], [Symbol('s')], ['\ud800']])(
  '%o is not a key',
  (key) => expect(() => toKey(key)).toThrow(expect.objectContaining({ name: 'RecordError', code: 'BAD_KEY' })),
)

test('a key is limited in bytes, and an id is not', () => {
  const longest = `${'倉'.repeat((MAX_KEY_BYTES - 1) / 3)}a`
  expect(toKey(longest)).toBe(longest)
  expect(() => toKey(`${longest}a`)).toThrow('The key has 1025 bytes; the limit is 1024.')
  expect(toId(`${longest}a`)).toBe(`${longest}a`)
})

test('keys sort by their UTF-8 bytes', () => {
  expect(['😀', '\uffff', 'a', 'B', 'ab', ''].sort(compareUtf8)).toEqual(['', 'B', 'a', 'ab', '\uffff', '😀'])
})
