import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { encodeValue } from '../../core/stored-value.ts'
import { type Packed, ValueCodec } from '../../state/ledger/value-codec.ts'
import { runs } from './cache-rig.ts'

function kept({ bytes, start, end, size }: Packed): Packed {
  return { bytes: Buffer.from(bytes.subarray(start, end)), start: 0, end: end - start, size }
}

/** Packs on one owner, and reads on that owner and on the next. */
function expectRoundTrips(values: unknown[]): void {
  const writer = new ValueCodec()
  const packed = values.map((value) => {
    const each = kept(writer.pack(value))
    expect(encodeValue(writer.unpack(each))).toBe(encodeValue(value))
    return each
  })
  const reader = new ValueCodec(writer.cut())
  expect(packed.map((each) => encodeValue(reader.unpack(each)))).toEqual(values.map(encodeValue))
  expect(packed.map(({ size }) => size)).toEqual(values.map((value) => Buffer.byteLength(encodeValue(value))))
  expect([writer.cut(), reader.cut()]).toEqual([undefined, undefined])
}

test('any value comes back as it went in, and its size is that of its text', () => {
  const value = fc.oneof(
    fc.jsonValue({ stringUnit: 'binary' }),
    fc.anything({ key: fc.constantFrom('a', 'b', '1', 'é'), withBigInt: true, withMap: true, withSet: true }),
  )
  fc.assert(fc.property(fc.array(value, { maxLength: 20 }), expectRoundTrips), runs(500))
})

test('what MessagePack alone would change comes back whole', () => {
  const long = 'x'.repeat(100)
  const names = ['__proto__', 'constructor', 'toJSON', 'hasOwnProperty', `\ufeff${long}`, '\ud800', 'a:r(),b', '']
  expectRoundTrips([
    ...[
      `\ufeff${long}`,
      '\ufeff',
      '\ud800',
      `${long}\udc00`,
      -0,
      2 ** 53,
      -(2 ** 40),
      1e21,
      0.1,
      undefined,
      new Date(5),
    ],
    ...names.flatMap((name) => Array(6).fill(JSON.parse(`{${JSON.stringify(name)}:1,"toJSON":2}`))),
  ])
})

test('objects of ever new shapes stop adding to the stored ones', () => {
  const values = Array.from({ length: 3000 }, (_, at) => [
    { [`sku-${at}`]: 1 },
    { [`sku-${at}`]: { ['long'.repeat(300)]: at } },
  ])
  expectRoundTrips([...values, values.flat()])
  const codec = new ValueCodec()
  for (const value of values) codec.pack(value)
  expect(JSON.parse(String(codec.cut()))).toHaveLength(32)
})

test('a later owner adds its shapes to those that are stored', () => {
  const first = new ValueCodec()
  const old = kept(first.pack({ a: 1 }))
  const second = new ValueCodec(first.cut())
  const added = kept(second.pack([{ b: 2 }, { a: 3 }]))
  const third = new ValueCodec(second.cut())
  expect([third.unpack(old), third.unpack(added)]).toEqual([{ a: 1 }, [{ b: 2 }, { a: 3 }]])
})

test('the packed form is part of the stored format, and never changes', () => {
  const codec = new ValueCodec(Buffer.from('[["id","lines"]]'))
  const bytes = Buffer.from('40a14192cb3ff8000000000000c0', 'hex')
  expect(codec.unpack({ bytes, start: 0, end: bytes.length, size: 0 })).toEqual({ id: 'A', lines: [1.5, null] })
})

test('whatever is packed, read and cut in whatever order, every later owner reads it and packs on', () => {
  const field = fc.oneof(fc.nat(50).map(String), fc.constant('long'.repeat(300)))
  const step = fc.oneof(
    {
      weight: 4,
      arbitrary: fc.record({ pack: fc.array(fc.dictionary(field, fc.nat(), { maxKeys: 2, noNullPrototype: true })) }),
    },
    { weight: 3, arbitrary: fc.record({ read: fc.nat() }) },
    fc.record({ takeOver: fc.boolean() }),
  )
  const property = fc.property(fc.array(step, { maxLength: 80, size: 'max' }), (steps) => {
    let [codec, stored] = [new ValueCodec(), undefined]
    const written = [[kept(codec.pack(true)), true]]
    for (const { pack, read, takeOver } of steps) {
      if (pack) written.push([kept(codec.pack(pack)), pack])
      else if (read !== undefined) {
        const [packed, value] = written[read % written.length]
        expect(codec.unpack(packed)).toEqual(value)
      } else {
        stored = codec.cut() ?? stored
        if (takeOver) codec = new ValueCodec(stored)
      }
    }
  })
  fc.assert(property, runs(200))
})
