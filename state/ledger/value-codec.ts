import { Packr, RESET_BUFFER_MODE, REUSE_BUFFER_MODE } from 'msgpackr/pack'
import { decodeValue, encodeValue } from '../../core/stored-value.ts'
import { jsonSize } from './json-size.ts'

/** Starts a value that is kept as text. MessagePack never uses this byte. */
const AS_TEXT = 0xc1
/** Both are part of the stored format, since they decide how a shape's number is written. */
const SHAPES = { maxSharedStructures: 32, maxOwnStructures: 32 }
const MAX_SHAPE_LENGTH = 1024

/** A packed value, as a range of a buffer. */
export interface Packed {
  readonly bytes: Buffer
  readonly start: number
  readonly end: number
  /** Its size as text, which is what limits and users go by. */
  readonly size: number
}

/**
 * Packs one task's values of one ledger as MessagePack. An object names its shape, the list of its fields, by a number,
 * which makes it half the size of JSON and faster to read. Shapes are only ever added; once they are full, a value
 * spells out its own.
 */
export class ValueCodec {
  /** The packer counts the lasting ones. Past those it leaves shapes that single values spelt out. */
  readonly #shapes: string[][] & { sharedLength?: number }
  readonly #packr: Packr
  #storedShapes: number

  /** `stored` is what `cut` last returned. */
  constructor(stored?: Buffer) {
    this.#shapes = stored ? JSON.parse(stored.toString()) : []
    this.#storedShapes = this.#shapes.length
    const shouldShareStructure = (fields: string[]): boolean => fields.join().length <= MAX_SHAPE_LENGTH
    this.#packr = new Packr({ ...SHAPES, structures: this.#shapes, shouldShareStructure })
  }

  /** The result is good until anything else is packed. */
  pack(value: unknown): Packed {
    const size = jsonSize(value)
    if (size === undefined) {
      const bytes = Buffer.concat([Buffer.of(AS_TEXT), Buffer.from(encodeValue(value))])
      return { bytes, start: 0, end: bytes.length, size: bytes.length - 1 }
    }
    const bytes = this.#packr.pack(value, REUSE_BUFFER_MODE | RESET_BUFFER_MODE) as Buffer & Packed
    return { bytes, start: bytes.start, end: bytes.end, size }
  }

  unpack({ bytes, start, end }: Packed): unknown {
    if (bytes[start] === AS_TEXT) return decodeValue(bytes.toString('utf8', start + 1, end))
    return this.#packr.unpack(bytes, { start, end })
  }

  /** All the shapes, if there are new ones. They must be stored no later than the values that use them. */
  cut(): Buffer | undefined {
    const shapes = this.#shapes.slice(0, this.#shapes.sharedLength)
    if (shapes.length === this.#storedShapes) return undefined
    this.#storedShapes = shapes.length
    return Buffer.from(JSON.stringify(shapes))
  }
}
