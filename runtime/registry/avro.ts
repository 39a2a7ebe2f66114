import type { Type } from 'avsc'
import { z } from 'zod'
import { toBuffer } from '../../core/bytes.ts'
import { RecordError } from '../../core/errors.ts'
import { MAX_DEPTH } from '../../core/limits.ts'
import { checkOptions } from '../../core/options.ts'
import type { Serde } from '../../core/serde.ts'
import { avroJson } from './avro-json.ts'
import { avroType } from './avro-types.ts'
import {
  compiled,
  expectType,
  type Reader,
  type RegistrySerdeOptions,
  registrySerde,
  schemaText,
  serdeOptions,
} from './registry-serde.ts'
import type { Schema, SchemaRegistry } from './schema-registry.ts'

export interface AvroOptions extends RegistrySerdeOptions {
  /** What a `long` is. As a `number`, the default, one beyond 2^52 is refused. */
  readonly longs?: 'number' | 'bigint'
}

const avroOptions = serdeOptions.extend({ longs: z.enum(['number', 'bigint']).default('number') })

/** A copy in plain objects and buffers. avsc gives class instances, which no store takes, and takes no other bytes. */
function plain(value: unknown, depth = 1): unknown {
  if (typeof value !== 'object' || value === null) return value
  if (value instanceof Uint8Array) return toBuffer(value)
  if (depth > MAX_DEPTH)
    throw new RecordError('VALUE_TOO_DEEP', `The value is nested more than ${MAX_DEPTH} levels deep.`)
  if (Array.isArray(value)) return value.map((item) => plain(item, depth + 1))
  const copy: Record<string, unknown> = { ...value }
  for (const name in copy) if (typeof copy[name] === 'object') copy[name] = plain(copy[name], depth + 1)
  return copy
}

/** A writer's defaults are never used, and registries hold some that avsc refuses. */
function withoutDefaults(text: string): string {
  return JSON.stringify(JSON.parse(text), (name, part) => (name === 'default' ? undefined : part))
}

/** The texts of all that the schema refers to, each once and before its users, and then its own. */
async function withReferences(registry: SchemaRegistry, schema: Schema, seen = new Set<string>()): Promise<string[]> {
  const texts: string[] = []
  for (const reference of schema.references) {
    if (seen.has(reference.name)) continue
    seen.add(reference.name)
    texts.push(...(await withReferences(registry, await registry.byReference(reference), seen)))
  }
  return [...texts, withoutDefaults(schema.schema)]
}

/** Throws what names the first field that is wrong. */
function explain(type: Type, value: unknown): void {
  type.isValid(value, {
    errorHook(path, given, expected) {
      const problem = given === undefined ? 'is missing' : `must be of Avro type ${expected}`
      throw new RecordError('INVALID_VALUE', `${path.join('.') || 'value'}: ${problem}`)
    },
  })
}

/** Writes with `schema`, and reads records of any schema that Avro can resolve to it. `T` is trusted to match. */
export function avro<T = unknown>(
  registry: SchemaRegistry,
  schema: object | string,
  options: AvroOptions = {},
): Serde<T> {
  const { subject, longs } = checkOptions('avro()', avroOptions, { ...options, registry })
  const text = compiled('avro()', () => schemaText(schema))
  const own = compiled('avro()', () => avroType([text], longs))

  const holdsBytes = /"(bytes|fixed)"/.test(text)

  // In Confluent's format, a value that is only bytes has no length before it.
  function readerOf(writer: Type): Reader<T> {
    const resolver = writer === own ? undefined : own.createResolver(writer, { ignoreNamespaces: true })
    const read: Reader<T> = (payload) => plain(own.fromBuffer(payload, resolver)) as T
    return writer.typeName === 'bytes' ? (payload) => read(writer.toBuffer(payload)) : read
  }

  function write(given: T): Buffer {
    const value = holdsBytes ? plain(given) : given
    try {
      const bytes = own.toBuffer(value)
      return own.typeName === 'bytes' ? (value as Buffer) : bytes
    } catch (error) {
      if (!(error instanceof RecordError)) explain(own, value)
      throw error
    }
  }

  return registrySerde<T>(
    registry,
    {
      asJson: avroJson<T>(own),
      schema: async () => ({ schemaType: 'AVRO', schema: text, references: [] }),
      write,
      read: readerOf(own),
      async readerOf(writer) {
        expectType(writer, 'AVRO')
        return readerOf(avroType(await withReferences(registry, writer), longs))
      },
    },
    subject,
  )
}
