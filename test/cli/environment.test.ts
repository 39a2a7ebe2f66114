import { optionsFromEnv } from 'millrace'
import { expect, test } from 'vitest'

const SERVERS = { KAFKA_BROKERS: 'kafka:9092', MYSQL_URL: 'mysql://app:hunter2@db/streams' }

function refusal(env: NodeJS.ProcessEnv): string {
  try {
    optionsFromEnv({ ...SERVERS, ...env })
  } catch (error) {
    return (error as Error).message
  }
  return 'accepted'
}

test('two variables are enough, and an empty one is unset', () => {
  expect(optionsFromEnv({ ...SERVERS, MILLRACE_NAMESPACE: '', KAFKA_BROKERS: ' a:1, b:2,' })).toMatchObject({
    kafka: { brokers: ['a:1', 'b:2'] },
    mysql: { url: SERVERS.MYSQL_URL },
    http: { port: 9464 },
    namespace: undefined,
    start: undefined,
  })
})

test.each(['earliest', 'latest', '2027-01-02T10:00:00Z', 'group:old'])('MILLRACE_START may be %s', (start) => {
  expect(optionsFromEnv({ ...SERVERS, MILLRACE_START: start }).start).toBe(start)
})

test('a SASL password is taken as it is', () => {
  const sasl = { KAFKA_SASL_MECHANISM: 'plain', KAFKA_SASL_USERNAME: 'app', KAFKA_SASL_PASSWORD: ' x ' }
  expect(optionsFromEnv({ ...SERVERS, ...sasl }).kafka.sasl).toEqual({
    mechanism: 'PLAIN',
    username: 'app',
    password: ' x ',
  })
})

test.each([
  ['KAFKA_BROKERS', 'PLAINTEXT://kafka:9092', 'host:port with no scheme'],
  ['KAFKA_TLS', 'maybe', 'true or false'],
  ['KAFKA_TLS_CA_FILE', 'missing.pem', 'a file that can be read'],
  ['KAFKA_SASL_MECHANISM', 'gssapi', 'SCRAM-SHA-256'],
  ['MILLRACE_NAMESPACE', 'a.b', 'letters, digits'],
  ['MILLRACE_START', 'yesterday', 'earliest, latest, group:NAME'],
  ['MILLRACE_START', 'group:', 'earliest, latest, group:NAME'],
  ['MILLRACE_START', '202701021000', 'ISO 8601'],
  ['MILLRACE_HTTP_PORT', '65536', '0 to 65535'],
  ['MILLRACE_HTTP_PORT', '0x50', '0 to 65535'],
  ['MILLRACE_MEMORY', '256MB', 'KiB, MiB, GiB'],
  ['MILLRACE_SESSION_TIMEOUT', '1s', 'from 6s to 30m'],
  ['MILLRACE_CHECKPOINT_DELAY', '500', 'ms, s, m, h, d'],
  ['MILLRACE_PRUNE_CRON', 'hourly', 'cron expression'],
  ['MILLRACE_MIGRATE', 'no', 'verify'],
  ['MILLRACE_LOG_LEVEL', 'loud', 'warn'],
])('%s=%s is refused with its name, its value and what is allowed', (name, value, allowed) => {
  expect(refusal({ [name]: value })).toContain(`${name} is '${value}'`)
  expect(refusal({ [name]: value })).toContain(allowed)
})

test.each([
  ['MYSQL_URL', 'postgres://app:hunter2@db/streams'],
  ['MYSQL_URL', 'mysql://app:hunter2#@db/streams'],
  ['MYSQL_URL', 'mysql://app@db/streams?password=hunter2'],
  ['MYSQL_URL', 'Server=db;Pwd=hunter2'],
  ['KAFKA_BROKERS', 'app:hunter2@kafka:9092'],
  ['KAFKA_TLS_KEY_FILE', '-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----'],
  ['KAFKA_SASL_TOKEN_FILE', 'hunter2'],
])('a bad %s is named without its secret (%#)', (name, value) => {
  expect(refusal({ [name]: value })).toContain(name)
  expect(refusal({ [name]: value })).not.toContain('hunter2')
})

test.each([
  [{ KAFKA_SASL_PASSWORD: 'hunter2' }, 'KAFKA_SASL_MECHANISM is missing'],
  [{ KAFKA_SASL_MECHANISM: 'PLAIN' }, 'needs KAFKA_SASL_USERNAME and KAFKA_SASL_PASSWORD'],
  [{ MYSQL_TLS_CERT_FILE: import.meta.filename }, 'MYSQL_TLS_KEY_FILE go together'],
  [{ KAFKA_TLS: 'false', KAFKA_TLS_CA_FILE: import.meta.filename }, 'KAFKA_TLS is false'],
])('variables that do not fit together are refused (%#)', (env, message) => {
  expect(refusal(env)).toContain(message)
})
