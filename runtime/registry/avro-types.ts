// avsc trusts the counts in a record and rounds the largest longs. These types replace its own for those cases.
import avsc, { type Type } from 'avsc'
import { RecordError } from '../../core/errors.ts'

/** The part of avsc's cursor that is used here, and our count of the items that it has passed. */
interface Tap {
  readonly buf: Buffer
  items?: number
  readLong(): number
  skipLong(): void
  readString(): string
}

interface Codec<T = unknown> {
  _read(tap: Tap): T
  _skip(tap: Tap): void
  _write(tap: Tap, value: T): void
}

type Base<Members> = new (schema?: unknown, options?: unknown) => Type & Members

/** Only items of no size, such as nulls, can outnumber a record's bytes. */
const MAX_EMPTY_ITEMS = 10_000
/** The wire form doubles a long, in floating point. */
const MAX_LONG = 2 ** 52 - 1

function readItems<T>(tap: Tap, read: () => T): T[] {
  const items: T[] = []
  for (let count = tap.readLong(); count !== 0; count = tap.readLong()) {
    if (count < 0) tap.skipLong()
    tap.items = (tap.items ?? 0) + Math.abs(count)
    if (!(tap.items <= tap.buf.length + MAX_EMPTY_ITEMS)) throw new Error('it claims more items than it can hold')
    for (let left = Math.abs(count); left > 0; left--) items.push(read())
  }
  return items
}

class ArrayType extends (avsc.types.ArrayType as unknown as Base<{ readonly itemsType: Codec }>) {
  _read(tap: Tap): unknown[] {
    return readItems(tap, () => this.itemsType._read(tap))
  }

  _skip(tap: Tap): void {
    readItems(tap, () => this.itemsType._skip(tap))
  }
}

class MapType extends (avsc.types.MapType as Base<{ readonly valuesType: Codec }>) {
  _read(tap: Tap): object {
    return Object.fromEntries(readItems(tap, () => [tap.readString(), this.valuesType._read(tap)]))
  }

  _skip(tap: Tap): void {
    readItems(tap, () => [tap.readString(), this.valuesType._skip(tap)])
  }
}

function exact(long: number): number {
  if (Math.abs(long) <= MAX_LONG || typeof long !== 'number') return long
  throw new RecordError('INVALID_VALUE', `A long is too large for a number. Give avro() { longs: 'bigint' }.`)
}

class NumberType extends (avsc.types.LongType as unknown as Base<Codec<number>>) {
  override _read(tap: Tap): number {
    return exact(tap.readLong())
  }

  override _write(tap: Tap, long: number): void {
    super._write(tap, exact(long))
  }
}

function bigIntType(): Type {
  return avsc.types.LongType.__with({
    fromBuffer: (bytes: Buffer) => bytes.readBigInt64LE(),
    toBuffer: (long: bigint) => Buffer.from(BigInt64Array.of(long).buffer),
    fromJSON: BigInt,
    toJSON: (long: bigint) => long,
    isValid: (long: unknown) => typeof long === 'bigint' && BigInt.asIntN(64, long) === long,
    compare: (a: bigint, b: bigint) => Math.sign(Number(a - b)),
  })
}

/** Each schema may name the types of those before it. Returns the last. */
export function avroType(schemas: readonly string[], longs: 'number' | 'bigint'): Type {
  const long = longs === 'bigint' ? bigIntType() : new NumberType()
  function typeHook(schema: unknown, options: unknown): Type | undefined {
    const kind = Object(schema).type ?? schema
    if (kind === 'array') return new ArrayType(schema, options)
    if (kind === 'map') return new MapType(schema, options)
    return kind === 'long' ? long : undefined
  }
  const options = { typeHook, registry: {}, omitRecordMethods: true }
  return schemas.map((text) => avsc.Type.forSchema(JSON.parse(text), options)).at(-1) as Type
}
