import { inspect } from 'node:util'
import { toBuffer } from './bytes.ts'
import { RecordError } from './errors.ts'
import { exactJson, type JsonForm, type Serde, string } from './serde.ts'

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i
/** One spelling for each number, or different keys would have the same bytes. */
const DECIMAL = /^(0|-?[1-9]\d{0,18})$/

interface Layout<T> {
  readonly javaType: string
  readonly size: number
  fits(value: unknown): boolean
  read(bytes: Buffer): T
  write(bytes: Buffer, value: T): unknown
}

function refuse(value: unknown, rule: string): never {
  throw new RecordError('INVALID_VALUE', `${inspect(value, { depth: -1, maxStringLength: 50 })} is not ${rule}.`)
}

function fixedSize<T>({ javaType, size, fits, read, write }: Layout<T>): Serde<T> {
  return {
    encode(value) {
      if (!fits(value)) refuse(value, `a Java ${javaType}`)
      const bytes = Buffer.allocUnsafe(size)
      write(bytes, value)
      return bytes
    },
    decode(bytes) {
      if (bytes.length === size) return read(toBuffer(bytes))
      throw new RecordError('UNDECODABLE', `A Java ${javaType} has ${size} bytes, not ${bytes.length}.`)
    },
    asJson: exactJson as JsonForm<T>,
  }
}

const LONG: Layout<bigint> = {
  javaType: 'Long',
  size: 8,
  fits: (value) => Number.isSafeInteger(value) || (typeof value === 'bigint' && BigInt.asIntN(64, value) === value),
  read: (bytes) => bytes.readBigInt64BE(),
  write: (bytes, value) => bytes.writeBigInt64BE(BigInt(value)),
}

/** Java's `Long`, over its whole range. */
export function bigLong(): Serde<bigint> {
  return fixedSize(LONG)
}

/** Java's `Long`, as a number. One that a number cannot hold exactly is refused. */
export function long(): Serde<number> {
  return fixedSize({
    ...LONG,
    read(bytes) {
      const value = LONG.read(bytes)
      return Number.isSafeInteger(Number(value)) ? Number(value) : refuse(value, 'a safe integer. Use bigLong()')
    },
    write: (bytes, value) => LONG.write(bytes, BigInt(value)),
  })
}

/** Java's `Integer`. */
export function integer(): Serde<number> {
  return fixedSize({
    javaType: 'Integer',
    size: 4,
    fits: (value) => typeof value === 'number' && (value | 0) === value,
    read: (bytes) => bytes.readInt32BE(),
    write: (bytes, value) => bytes.writeInt32BE(value),
  })
}

/** Java's `Double`. */
export function double(): Serde<number> {
  return fixedSize({
    javaType: 'Double',
    size: 8,
    fits: (value) => typeof value === 'number',
    read: (bytes) => bytes.readDoubleBE(),
    write: (bytes, value) => bytes.writeDoubleBE(value),
  })
}

/** Java's `UUID`, which is text. It is read and written in lower case. */
export function uuid(): Serde<string> {
  const { decode } = string()
  const checked = (value: unknown): string =>
    typeof value === 'string' && UUID.test(value) ? value.toLowerCase() : refuse(value, 'a UUID')
  return {
    encode: checked,
    decode: (bytes) => checked(decode(bytes)),
    asJson: exactJson as JsonForm<string>,
  }
}

function decimalKey<T>(serde: Serde<T>, parse: (digits: string) => T): Serde<string> {
  return {
    encode: (key) => serde.encode(DECIMAL.test(key) ? parse(key) : refuse(key, 'an integer in plain digits')),
    decode: (bytes) => String(serde.decode(bytes)),
    asJson: exactJson as JsonForm<string>,
  }
}

/** A key that is a Java `Long` on the wire, and its decimal digits in a topology. */
export function longKey(): Serde<string> {
  return decimalKey(bigLong(), BigInt)
}

/** The same for Java's `Integer`. */
export function integerKey(): Serde<string> {
  return decimalKey(integer(), Number)
}
