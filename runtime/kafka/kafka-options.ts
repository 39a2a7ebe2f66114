import type { ConnectionOptions } from 'node:tls'
import { z } from 'zod'
import { type Address, tlsOption } from '../../core/address.ts'

export type KafkaSasl =
  | {
      readonly mechanism: 'PLAIN' | 'SCRAM-SHA-256' | 'SCRAM-SHA-512'
      readonly username: string
      readonly password: string
    }
  | {
      readonly mechanism: 'OAUTHBEARER'
      /** A function is called for each new connection, and again before a connection's token expires. */
      readonly token: string | (() => string | Promise<string>)
    }

export interface KafkaOptions {
  /** Each as `host:port`. One that answers is enough to find the others. */
  readonly brokers: readonly string[]
  /** Names this app in the brokers' logs and quotas. Default `millrace`. */
  readonly clientId?: string
  /** `true` checks the brokers' certificates against Node's trusted authorities. */
  readonly tls?: boolean | ConnectionOptions
  readonly sasl?: KafkaSasl
}

/** Undefined unless the text is `host:port`, with an IPv6 host in brackets. */
export function parseAddress(text: string): Address | undefined {
  const [, name, ipv6, digits] = /^(?:([\w.-]+)|\[([\da-f:.]+)\]):(\d{1,5})$/i.exec(text) ?? []
  const port = Number(digits)
  return port >= 1 && port <= 65_535 ? { host: name ?? ipv6, port } : undefined
}

const ADDRESS_RULE = 'must be host:port with no scheme, such as "kafka-1:9092" or "[::1]:9092"'
const BROKERS_RULE = 'must be a list of one or more brokers, such as ["kafka-1:9092"]'
const CLIENT_ID_RULE = 'must be 1 to 200 letters, digits, ".", "_" or "-"'
const TEXT_RULE = 'must be text that is not empty'

const text = z.string(TEXT_RULE).min(1, TEXT_RULE)

const sasl = z.discriminatedUnion(
  'mechanism',
  [
    z.strictObject({ mechanism: z.enum(['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512']), username: text, password: text }),
    z.strictObject({
      mechanism: z.literal('OAUTHBEARER'),
      token: z.custom<string | (() => string | Promise<string>)>(
        (token) => typeof token === 'function' || (typeof token === 'string' && token !== ''),
        'must be a token, or a function that returns one',
      ),
    }),
  ],
  'the mechanism must be PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER',
)

export const kafkaOptions: z.ZodType<KafkaOptions, KafkaOptions> = z.strictObject({
  brokers: z.array(z.string(ADDRESS_RULE).refine(parseAddress, ADDRESS_RULE), BROKERS_RULE).min(1, BROKERS_RULE),
  clientId: z
    .string(CLIENT_ID_RULE)
    .regex(/^[\w.-]{1,200}$/, CLIENT_ID_RULE)
    .optional(),
  tls: tlsOption.optional(),
  sasl: sasl.optional(),
})
