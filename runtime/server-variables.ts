import { readFileSync } from 'node:fs'
import type { ConnectionOptions } from 'node:tls'
import { z } from 'zod'
import { ConfigError } from '../core/errors.ts'
import { checkOptions, identifier } from '../core/options.ts'
import { type MysqlOptions, urlOption } from '../state/mysql/mysql-options.ts'
import { type KafkaOptions, type KafkaSasl, parseAddress } from './kafka/kafka-options.ts'

const BROKERS_RULE =
  'must be host:port with no scheme, or several joined by commas, such as "kafka-1:9092,kafka-2:9092"'

const text = z.string().optional()
const flag = z.stringbool('must be true or false').optional()
const file = z
  .string()
  .transform((path, context) => {
    try {
      return readFileSync(path, 'utf8')
    } catch (error) {
      context.addIssue(`must be a file that can be read (${Object(error).code})`)
      return z.NEVER
    }
  })
  .optional()

/** Given an empty file, Node would fall back on the authorities that it trusts by default. */
const pemFile = file.refine(
  (text) => text === undefined || text.includes('-----BEGIN '),
  'must be a file in PEM format',
)

/** What says where an app is, which is all that most commands need. */
export const serverVariables = z.object({
  KAFKA_BROKERS: z.string(BROKERS_RULE).refine((list) => splitList(list).every(parseAddress), BROKERS_RULE),
  KAFKA_CLIENT_ID: text,
  KAFKA_TLS: flag,
  KAFKA_TLS_CA_FILE: pemFile,
  KAFKA_TLS_CERT_FILE: pemFile,
  KAFKA_TLS_KEY_FILE: pemFile,
  KAFKA_SASL_MECHANISM: z
    .string()
    .toUpperCase()
    .pipe(z.enum(['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512', 'OAUTHBEARER']))
    .optional(),
  KAFKA_SASL_TOKEN_FILE: file,
  MYSQL_URL: urlOption,
  MYSQL_TLS: flag,
  MYSQL_TLS_CA_FILE: pemFile,
  MYSQL_TLS_CERT_FILE: pemFile,
  MYSQL_TLS_KEY_FILE: pemFile,
  MILLRACE_MIGRATE: z.enum(['apply', 'verify']).optional(),
  MILLRACE_NAMESPACE: identifier.optional(),
})

type Variables = z.output<typeof serverVariables>
export type Environment = Readonly<Record<string, string | undefined>>

function splitList(list: string): string[] {
  return list.split(/[\s,]+/).filter((item, at) => item !== '' || at === 0)
}

/** A variable that is empty counts as unset. */
export function trimmed(environment: Environment): Environment {
  return Object.fromEntries(Object.entries(environment).map(([name, value]) => [name, value?.trim() || undefined]))
}

export function kafkaOf(checked: Omit<Variables, 'MYSQL_URL'>, environment: Environment): KafkaOptions {
  const brokers = splitList(checked.KAFKA_BROKERS)
  return {
    brokers,
    clientId: checked.KAFKA_CLIENT_ID,
    tls: tlsOf('KAFKA', checked),
    sasl: saslOf(checked, environment),
  }
}

export function mysqlOf(checked: Omit<Variables, 'KAFKA_BROKERS'>): MysqlOptions {
  return { url: checked.MYSQL_URL, tls: tlsOf('MYSQL', checked), migrate: checked.MILLRACE_MIGRATE }
}

/** For a command that needs no MySQL. */
export function kafkaFromEnv(environment: Environment = process.env): KafkaOptions {
  return kafkaOf(
    checkOptions('Bad setting', serverVariables.omit({ MYSQL_URL: true }), trimmed(environment)),
    environment,
  )
}

/** For a command that needs no Kafka. */
export function mysqlFromEnv(environment: Environment = process.env): { mysql: MysqlOptions; namespace?: string } {
  const checked = checkOptions('Bad setting', serverVariables.omit({ KAFKA_BROKERS: true }), trimmed(environment))
  return { mysql: mysqlOf(checked), namespace: checked.MILLRACE_NAMESPACE }
}

export function refuse(message: string): never {
  throw new ConfigError('BAD_OPTION', `Bad setting: ${message}.`)
}

/** Naming a certificate file turns TLS on. */
function tlsOf(server: 'KAFKA' | 'MYSQL', checked: Partial<Variables>): boolean | ConnectionOptions | undefined {
  const on = checked[`${server}_TLS`]
  const [ca, cert, key] = (['CA', 'CERT', 'KEY'] as const).map((part) => checked[`${server}_TLS_${part}_FILE`])
  if ((cert === undefined) !== (key === undefined))
    refuse(`${server}_TLS_CERT_FILE and ${server}_TLS_KEY_FILE go together`)
  if (ca === undefined && cert === undefined) return on
  if (on === false) refuse(`${server}_TLS is false, but a certificate file is named`)
  return { ca, cert, key }
}

/** Credentials are taken untrimmed. */
function saslOf({ KAFKA_SASL_MECHANISM: mechanism }: Partial<Variables>, env: Environment): KafkaSasl | undefined {
  const { KAFKA_SASL_USERNAME: username, KAFKA_SASL_PASSWORD: password, KAFKA_SASL_TOKEN_FILE: tokenFile } = env
  if (!mechanism) {
    if (username || password || tokenFile) refuse('KAFKA_SASL_MECHANISM is missing, but credentials are given')
    return undefined
  }
  if (mechanism === 'OAUTHBEARER') {
    if (!tokenFile) refuse('KAFKA_SASL_TOKEN_FILE is missing, and OAUTHBEARER needs it')
    return { mechanism, token: () => readFileSync(tokenFile.trim(), 'utf8').trim() }
  }
  if (!username || !password) refuse(`${mechanism} needs KAFKA_SASL_USERNAME and KAFKA_SASL_PASSWORD`)
  return { mechanism, username, password }
}
