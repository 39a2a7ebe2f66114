import { LRUCache } from 'lru-cache'
import { z } from 'zod'
import { type Bytes, toBuffer } from '../../core/bytes.ts'
import { ConfigError, MillraceError, messageOf, RecordError, StopError } from '../../core/errors.ts'
import type { JsonForm, Serde } from '../../core/serde.ts'
import type { Schema, SchemaRegistry } from './schema-registry.ts'

export interface RegistrySerdeOptions {
  /** `TOPIC-value` or `TOPIC-key` by default. */
  readonly subject?: string
}

export const serdeOptions = z.strictObject({
  registry: z.custom((given) => typeof Object(given).ensure === 'function', 'must come from schemaRegistry()'),
  subject: z.string().min(1).optional(),
})

/** Reads what follows the schema's id. */
export type Reader<T> = (payload: Buffer) => T

/** One kind of schema, with the topology's own schema of that kind. */
export interface Format<T> {
  readonly asJson: JsonForm<T>
  /** Registers what the schema refers to, if anything. */
  schema(): Promise<Schema>
  write(value: T): Bytes
  /** Of what `write` gives. */
  readonly read: Reader<T>
  /** Left out if the writer's schema is not needed to read. */
  readerOf?(writer: Schema): Promise<Reader<T>>
}

/** A zero byte, then the schema's id. */
const HEADER_BYTES = 5
/** No registry gives a negative id. */
const OFFLINE_ID = -1
const MAX_READERS = 1000
/** After this long the registry is asked again about a schema that could not be used, so that a redrive may pass. */
const REFUSAL_MS = 5000

function idOf(bytes: Uint8Array): number | undefined {
  return bytes.length >= HEADER_BYTES && bytes[0] === 0 ? toBuffer(bytes).readInt32BE(1) : undefined
}

function notPrepared(method: string): StopError {
  return new StopError(
    'SERDE_NOT_PREPARED',
    `A serde of a schema registry was used before its ${method}() was awaited.`,
  )
}

/** Confluent's wire format. */
export function registrySerde<T>(registry: SchemaRegistry, format: Format<T>, subject: string | undefined): Serde<T> {
  const readers = new LRUCache<number, Reader<T>>({
    max: MAX_READERS,
    noDeleteOnStaleGet: true,
    ignoreFetchAbort: true,
    async fetchMethod(id, _, { options }): Promise<Reader<T>> {
      try {
        options.ttl = 0
        return (await format.readerOf?.(await registry.byId(id))) as Reader<T>
      } catch (error) {
        if (error instanceof MillraceError && !(error instanceof RecordError)) throw error
        const why = `The record's schema, ${id}, cannot be read as the topology's: ${messageOf(error)}`
        const fault = error instanceof RecordError ? error : new RecordError('INCOMPATIBLE_SCHEMA', why)
        options.ttl = REFUSAL_MS
        return () => {
          throw fault
        }
      }
    },
  })
  let header: Buffer | undefined
  let ownId: number | undefined
  let registering: Promise<void> | undefined

  function adopt(id: number): void {
    ownId = id
    header = Buffer.alloc(HEADER_BYTES)
    header.writeInt32BE(id, 1)
  }

  async function register(): Promise<void> {
    if (!subject) throw new ConfigError('BAD_OPTION', 'A serde that is not given straight to topic() needs "subject".')
    adopt((await registry.ensure(subject, await format.schema())).id)
  }

  return {
    asJson: format.asJson,
    forTopic: (topic, part) => registrySerde(registry, format, subject ?? `${topic}-${part}`),
    prepareEncode(offline) {
      if (offline && ownId === undefined) adopt(OFFLINE_ID)
      if (offline || (ownId !== undefined && ownId !== OFFLINE_ID)) return undefined
      registering ??= register().finally(() => {
        registering = undefined
      })
      return registering
    },
    prepareDecode(bytes) {
      const id = idOf(bytes)
      if (id === undefined || id === ownId || !format.readerOf || readers.get(id)) return undefined
      return readers.fetch(id).then(() => {})
    },
    encode(value) {
      if (!header) throw notPrepared('prepareEncode')
      return Buffer.concat([header, toBuffer(format.write(value))])
    },
    decode(bytes) {
      const id = idOf(bytes)
      if (id === undefined)
        throw new RecordError(
          'NO_SCHEMA_ID',
          "The bytes do not begin with a zero and a schema's id, as a registry's do.",
        )
      const read = id === ownId || !format.readerOf ? format.read : readers.get(id, { allowStale: true })
      if (!read) throw notPrepared('prepareDecode')
      return read(toBuffer(bytes).subarray(HEADER_BYTES))
    },
  }
}

export function expectType({ schemaType }: Schema, expected: Schema['schemaType']): void {
  if (schemaType !== expected) throw new Error(`it is of type ${schemaType}, not ${expected}.`)
}

/** Compiles the topology's own schema. */
export function compiled<T>(serde: string, compile: () => T): T {
  try {
    return compile()
  } catch (error) {
    throw new ConfigError('BAD_SCHEMA', `${serde}: the schema is not valid: ${messageOf(error)}`)
  }
}

/** A schema as it is written in code, or the text of its file. */
export function schemaText(schema: object | string): string {
  return JSON.stringify(typeof schema === 'string' ? JSON.parse(schema.trim()) : schema)
}
