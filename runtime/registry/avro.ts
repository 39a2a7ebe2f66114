import type { Type } from 'avsc'
import { z } from 'zod'
import { RecordError } from '../../core/errors.ts'
import { MAX_DEPTH } from '../../core/limits.ts'
import { checkOptions } from '../../core/options.ts'
import { exactJson, type Serde } from '../../core/serde.ts'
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

/** avsc gives class instances, which no store takes. */
function plain(value: unknown, depth = 1): unknown {
  if (typeof value !== 'object' || value === null || value instanceof Uint8Array) return value
  if (depth > MAX_DEPTH)
    throw new RecordError('VALUE_TOO_DEEP', `The value is nested more than ${MAX_DEPTH} levels deep.`)
  if (Array.isArray(value)) return value.map((item) => plain(item, depth + 1))
  const copy: Record<string, unknown> = { ...value }
  for (const name in copy) if (typeof copy[name] === 'object') copy[name] = plain(copy[name], depth + 1)
  return copy
}

/** The texts of all that the schema refers to, each once and before its users, and then its own. */
async function withReferences(registry: SchemaRegistry, schema: Schema, seen = new Set<string>()): Promise<string[]> {
  const texts: string[] = []
  for (const reference of schema.references) {
    if (seen.has(reference.name)) continue
    seen.add(reference.name)
    texts.push(...(await withReferences(registry, await registry.byReference(reference), seen)))
  }
  return [...texts, schema.schema]
}

/** Throws what names the first field that is wrong. */
function explain(type: Type, value: unknown): void {
  type.isValid(value, {
    errorHook(path, _, expected) {
      throw new RecordError('INVALID_VALUE', `${path.join('.') || 'value'}: must be of Avro type ${expected}`)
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

  function readerOf(writer: Type): Reader<T> {
    const resolver = writer === own ? undefined : own.createResolver(writer)
    return (payload) => plain(own.fromBuffer(payload, resolver)) as T
  }

  function explained<R>(work: (value: unknown) => R, value: unknown): R {
    try {
      return work(value)
    } catch (error) {
      if (!(error instanceof RecordError)) explain(own, value)
      throw error
    }
  }

  const fromJson = (value: unknown): T => own.clone(value, { coerceBuffers: true, wrapUnions: true })
  const toBytes = (value: unknown): Buffer => own.toBuffer(value)
  return registrySerde<T>(
    registry,
    {
      asJson: { parse: (line) => explained(fromJson, exactJson.parse(line)), stringify: exactJson.stringify },
      schema: async () => ({ schemaType: 'AVRO', schema: text, references: [] }),
      write: (value) => explained(toBytes, value),
      read: readerOf(own),
      async readerOf(writer) {
        expectType(writer, 'AVRO')
        return readerOf(avroType(await withReferences(registry, writer), longs))
      },
    },
    subject,
  )
}
