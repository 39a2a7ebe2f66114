import { inspect } from 'node:util'
import { z } from 'zod'
import { ConfigError } from './errors.ts'
import { MAX_NAME_LENGTH } from './limits.ts'

/** Options whose value may hold a credential. */
const SECRET = /password|secret|token|url|^(sasl|tls|ssl|mysql|kafka)$/i
/** Text that may hold one under any name: a URL, before an "@" or in its query, or a key in PEM form. */
const CREDENTIAL = /@|:\/\/.*\?|-----BEGIN/

export const callback = z.custom<(...values: never[]) => unknown>(
  (value) => typeof value === 'function',
  'must be a function',
)

/** Safe in a topic name, a metric label and a terminal. It has no dot, so dots can join names unambiguously. */
export const identifier = z
  .string()
  .regex(new RegExp(`^[\\w-]{1,${MAX_NAME_LENGTH}}$`), `must be 1 to ${MAX_NAME_LENGTH} letters, digits, "_" or "-"`)

/** Throws a `ConfigError` with the name of each bad option, its value and what is allowed. */
export function checkOptions<T>(subject: string, schema: z.ZodType<T>, options: unknown): T {
  const result = schema.safeParse(options)
  if (result.success) return result.data
  const problems = result.error.issues.map((issue) => {
    const { code, path } = issue
    const { message } = issue.code === 'invalid_key' ? issue.issues[0] : issue
    const name = path.join('.')
    if (code === 'unrecognized_keys') return `${name}${name && ': '}${message}`
    // As the user wrote it: the schema may have turned "5MiB" into a number before it found fault.
    const input = code === 'invalid_key' ? path.at(-1) : path.reduce((from, part) => Object(from)[part], options)
    const given = input === undefined ? 'missing' : show(path, input)
    return `${name || 'the value'} is ${given}: ${message}`
  })
  throw new ConfigError('BAD_OPTION', `${subject}: ${problems.join('; ')}.`)
}

function show(path: readonly PropertyKey[], input: unknown): string {
  const secret = path.some((part, at) => SECRET.test(String(part)) && (part !== 'kafka' || at === path.length - 1))
  if (secret || (typeof input === 'string' && CREDENTIAL.test(input))) return 'not valid (its value is hidden)'
  return inspect(input, { depth: -1, maxStringLength: 200, breakLength: Number.POSITIVE_INFINITY })
}
