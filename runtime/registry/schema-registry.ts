import { once } from 'node:events'
import { z } from 'zod'
import { ConfigError, messageOf, RecordError, UnavailableError } from '../../core/errors.ts'
import { callback, checkOptions } from '../../core/options.ts'
import { type Duration, durationOption } from '../../core/units.ts'

export interface SchemaRegistryOptions {
  readonly url: string
  /** For basic authentication, as with an API key and its secret. */
  readonly username?: string
  readonly password?: string
  /** A bearer token, or a function that is asked for one before each request. */
  readonly token?: string | (() => string | Promise<string>)
  /** With `false`, a schema that is written must already be under its subject. */
  readonly register?: boolean
  /** Of one request. `10s` by default. */
  readonly timeout?: Duration
}

const reference = z.object({ name: z.string(), subject: z.string(), version: z.int() })
const storedSchema = z.object({
  schema: z.string(),
  schemaType: z.enum(['AVRO', 'PROTOBUF', 'JSON']).default('AVRO'),
  references: z.array(reference).default([]),
})
const schemaId = z.object({ id: z.int32().min(0) })
const subjectVersion = schemaId.extend({ version: z.int() })
const refusal = z.object({ error_code: z.int(), message: z.string() })

export type Schema = z.output<typeof storedSchema>
export type Reference = z.output<typeof reference>

const NO_SUBJECT = 40401
const NO_SCHEMA = 40403
const CONTENT_TYPE = 'application/vnd.schemaregistry.v1+json'
const SHOWN_LENGTH = 500

const registryOptions = z
  .strictObject({
    url: z
      .url({ protocol: /^https?$/, error: 'must be an http or https URL', abort: true })
      .refine((url) => !/[@?#]/.test(url), 'must hold no login or query. Use "username" and "password"'),
    username: z.string().optional(),
    password: z.string().optional(),
    token: z.union([z.string(), callback]).optional(),
    register: z.boolean().default(true),
    timeout: durationOption.prefault('10s'),
  })
  .refine(({ username, token }) => username === undefined || token === undefined, {
    path: ['token'],
    message: 'cannot go with "username"',
  })

/** A Confluent Schema Registry. It is not contacted until a serde needs it. */
export function schemaRegistry(options: SchemaRegistryOptions): SchemaRegistry {
  return new SchemaRegistry(options)
}

/** Every method rejects with an `UnavailableError` during an outage, and a `ConfigError` if it is refused. */
export class SchemaRegistry {
  readonly #options: z.output<typeof registryOptions>
  readonly #name: string

  constructor(options: SchemaRegistryOptions) {
    this.#options = checkOptions('schemaRegistry()', registryOptions, options)
    this.#name = `The schema registry at ${this.#options.url}`
  }

  /** Rejects with a `RecordError` if there is none. A Protobuf schema comes as a file descriptor in base64. */
  async byId(id: number): Promise<Schema> {
    const path = `schemas/ids/${id}`
    const schema = await this.#ask(path, storedSchema, undefined, [NO_SCHEMA])
    if (!schema) throw new RecordError('UNKNOWN_SCHEMA', `${this.#name} has no schema ${id}.`)
    // Some registries fail on a format for any other type.
    if (schema.schemaType !== 'PROTOBUF') return schema
    return (await this.#ask(`${path}?format=serialized`, storedSchema)) as Schema
  }

  async byReference({ subject, version }: Reference): Promise<Schema> {
    return (await this.#ask(`${pathOf(subject)}/versions/${version}?deleted=true`, storedSchema)) as Schema
  }

  /** Finds the schema under the subject, and otherwise registers it there. */
  async ensure(subject: string, schema: Schema): Promise<z.output<typeof subjectVersion>> {
    const found = await this.#ask(pathOf(subject), subjectVersion, schema, [NO_SUBJECT, NO_SCHEMA])
    if (found) return found
    if (!this.#options.register) {
      throw new ConfigError(
        'SCHEMA_NOT_REGISTERED',
        `${this.#name} does not have this schema under "${subject}", and "register" is false. Register it there.`,
      )
    }
    await this.#ask(`${pathOf(subject)}/versions`, schemaId, schema)
    const registered = await this.#ask(pathOf(subject), subjectVersion, schema, [NO_SUBJECT, NO_SCHEMA])
    if (registered) return registered
    throw this.#unavailable(`it does not yet show what was registered under "${subject}"`)
  }

  /** Resolves with undefined for the error codes in `absent`. */
  async #ask<T>(path: string, shape: z.ZodType<T>, body?: Schema, absent: number[] = []): Promise<T | undefined> {
    const { status, answer } = await this.#send(path, body)
    const { data } = shape.safeParse(answer)
    if (status === 200 && data) return data
    const { error_code: code = 0, message = '' } = refusal.safeParse(answer).data ?? {}
    if (absent.includes(code)) return undefined
    if (status >= 500 || status === 408 || status === 429) throw this.#unavailable(`HTTP ${status}`)
    // What a server says of a login may repeat it.
    const why =
      status === 401 || status === 403
        ? 'Check the login and its rights.'
        : message.slice(0, SHOWN_LENGTH) || 'That is not how a registry answers. Check "url".'
    throw new ConfigError('REGISTRY_REFUSED', `${this.#name} answered /${path} with HTTP ${status}. ${why}`)
  }

  async #send(path: string, body: Schema | undefined): Promise<{ status: number; answer: unknown }> {
    const { url, timeout } = this.#options
    const signal = AbortSignal.timeout(timeout)
    const timedOut = once(signal, 'abort').then(() => Promise.reject(signal.reason))
    const headers = await Promise.race([this.#headers(), timedOut]).catch(() => {
      // Its message may hold the token.
      throw this.#unavailable('"token" threw, took too long, or is not text that a header can hold')
    })
    try {
      const response = await fetch(`${url.replace(/\/+$/, '')}/${path}`, {
        ...(body && { method: 'POST', body: JSON.stringify(body) }),
        headers,
        redirect: 'manual',
        signal,
      })
      const text = await response.text()
      const isJson = response.headers.get('content-type')?.includes('json')
      return { status: response.status, answer: isJson && text ? JSON.parse(text) : undefined }
    } catch (error) {
      throw this.#unavailable(Object(error).cause?.code ?? messageOf(error))
    }
  }

  async #headers(): Promise<Headers> {
    const { username, password = '', token } = this.#options
    const headers = new Headers({ accept: CONTENT_TYPE, 'content-type': CONTENT_TYPE })
    if (username) headers.set('authorization', `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`)
    if (token) headers.set('authorization', `Bearer ${typeof token === 'string' ? token : await token()}`)
    return headers
  }

  #unavailable(why: string): UnavailableError {
    return new UnavailableError(
      'REGISTRY_UNAVAILABLE',
      `${this.#name} is unavailable (${why}). Records that need it wait until it is back.`,
    )
  }
}

function pathOf(subject: string): string {
  return `subjects/${encodeURIComponent(subject)}`
}
