import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { toBuffer } from '../../core/bytes.ts'
import { MAX_DEPTH, MAX_VALUE_BYTES } from '../../core/limits.ts'
import { decodeValue, encodeUnbounded, encodeValue, Snapshot, storedValueSerde } from '../../core/stored-value.ts'

const refusal = (code: string) => expect.objectContaining({ name: 'RecordError', code })

function expectRoundTrip(value: unknown): void {
  const snapshot = Snapshot.of(value)
  expect(snapshot.text()).not.toContain('\n')
  expect(snapshot.read()).toStrictEqual(value)
  expect(Snapshot.ofText(snapshot.text()).read()).toStrictEqual(value)
  expect(storedValueSerde.decode(toBuffer(storedValueSerde.encode(value)))).toStrictEqual(value)
}

function nest(levels: number, wrap: (inner: unknown) => unknown): unknown {
  let value: unknown = 1
  for (let level = 0; level < levels; level++) value = wrap(value)
  return value
}

test.each<[string, unknown]>([
  ['undefined', undefined],
  ['an undefined field', { a: undefined }],
  ['numbers that JSON lacks', [Number.NaN, -0, Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY]],
  ['negative zero', { a: -0 }],
  ['a bigint', -(2n ** 80n)],
  ['dates', [new Date(1e12), new Date(Number.NaN)]],
  ['a Map and a Set', new Map([[{ id: 1 }, new Set([new Date(0), 'a'])]])],
  ['bytes', [Uint8Array.of(0, 255), Buffer.of(1, 2), Buffer.alloc(0)]],
  ['a sparse array', Object.assign(new Array(5), { 2: 'x' })],
  ['text that looks like the rich form', '~[1]'],
  ['line ends, half a surrogate pair and a byte order mark', '\ufeff\n\u2028\ud800'],
  ['such text in a rich value', { '\n\udc00': [1n, '\n\ud800'] }],
])('%s comes back as it went in', (_, value) => expectRoundTrip(value))

test('any value comes back as it went in', async () => {
  const key = fc.string({ unit: 'binary', maxLength: 3 })
  const rich = { withBigInt: true, withDate: true, withMap: true, withSet: true, withSparseArray: true }
  const value = fc.oneof(fc.anything({ key, maxDepth: 3 }), fc.anything({ key, maxDepth: 3, ...rich }))
  await fc.assert(fc.property(value, expectRoundTrip), { seed: 2027, numRuns: 400 })
})

test('a plain value is stored as JSON', () => {
  expect(encodeValue({ a: [1, 'b', null, true] })).toBe('{"a":[1,"b",null,true]}')
})

test('only the viewed bytes of a buffer are stored', () => {
  expect(encodeValue(Buffer.from('secret-ab').subarray(7))).toBe(encodeValue(Buffer.from('ab')))
})

test('a "__proto__" key stays a key in a plain value, and is refused in a rich one', () => {
  const text = '{"__proto__":{"admin":true}}'
  for (const copy of [Snapshot.of(JSON.parse(text)).read(), decodeValue(encodeValue(JSON.parse(text)))]) {
    expect(Object.getPrototypeOf(copy)).toBe(Object.prototype)
    expect(JSON.stringify(copy)).toBe(text)
  }
  expect(() => encodeValue([JSON.parse(text), 1n])).toThrow(refusal('VALUE_NOT_STORABLE'))
})

test.each<[string, unknown]>([
  ['a class instance', new (class Order {})()],
  ['a subclass of Map', new (class Totals extends Map {})()],
  ['a subclass of Array', new (class Items extends Array {})()],
  ['a subclass of Date', new (class Day extends Date {})()],
  ['a function', () => {}],
  ['a toJSON method', { toJSON: () => 1 }],
  ['a symbol', Symbol('s')],
  ['a promise', Promise.resolve()],
  ['an error', new Error('no')],
])('%s is refused', (_, value) => {
  expect(() => Snapshot.of({ value })).toThrow(refusal('VALUE_NOT_STORABLE'))
  expect(() => encodeValue(new Set([value]))).toThrow(refusal('VALUE_NOT_STORABLE'))
})

test('a refusal says where the culprit is', () => {
  expect(() => encodeValue({ items: [{ price: new (class Money {})() }] })).toThrow('at value.items[0].price')
})

test.each<[string, (inner: unknown) => unknown]>([
  ['arrays', (inner) => [inner]],
  ['objects', (inner) => ({ inner })],
  ['objects with a bigint', (inner) => ({ first: 1n, inner })],
  ['Map keys', (inner) => new Map([[inner, 1]])],
  ['Sets', (inner) => new Set([inner])],
])('%s nest up to the limit and no further', (_, wrap) => {
  const deepest = encodeValue(nest(MAX_DEPTH, wrap))
  expect(encodeValue(decodeValue(deepest))).toBe(deepest)
  for (const levels of [MAX_DEPTH + 1, 20_000]) {
    expect(() => Snapshot.of(nest(levels, wrap))).toThrow(refusal('VALUE_TOO_DEEP'))
  }
})

test.each([1, 1n])('a circular value is refused, whatever else it holds', (first) => {
  const value: unknown[] = [first]
  value.push(value)
  expect(() => encodeValue(value)).toThrow(refusal('VALUE_TOO_DEEP'))
})

test('the size limit counts encoded bytes', () => {
  expect(encodeValue('a'.repeat(MAX_VALUE_BYTES - 2))).toHaveLength(MAX_VALUE_BYTES)
  const tooLarge = ['a'.repeat(MAX_VALUE_BYTES - 1), 'é'.repeat(MAX_VALUE_BYTES / 2), '\0'.repeat(MAX_VALUE_BYTES / 5)]
  for (const value of [...tooLarge, Buffer.alloc(MAX_VALUE_BYTES)]) {
    expect(() => Snapshot.of(value)).toThrow(refusal('VALUE_TOO_LARGE'))
  }
  expect(encodeUnbounded(tooLarge[0])).toHaveLength(MAX_VALUE_BYTES + 1)
})

test('a small value that shares subtrees without end is refused', () => {
  expect(() => encodeValue(nest(60, (inner) => [inner, inner]))).toThrow(refusal('VALUE_TOO_LARGE'))
})

test.each([1, 1n])('no mutation reaches a snapshot', (extra) => {
  const value = { items: [{ count: 1 }], extra }
  const snapshot = Snapshot.of(value)
  value.items[0].count = 2
  const read = snapshot.read() as typeof value
  read.items[0].count = 3
  read.items.push({ count: 4 })
  expect(snapshot.read()).toEqual({ items: [{ count: 1 }], extra })
  expect(decodeValue(snapshot.text())).toEqual({ items: [{ count: 1 }], extra })
})
