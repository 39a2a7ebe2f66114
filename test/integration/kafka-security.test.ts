import { execFile } from 'node:child_process'
import { pbkdf2Sync, randomBytes } from 'node:crypto'
import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { inspect, promisify } from 'node:util'
import {
  AclOperations,
  AclPermissionTypes,
  alterUserScramCredentialsV0,
  createAclsV3,
  ResourcePatternTypes,
  ResourceTypes,
} from '@platformatic/kafka'
import { beforeAll, describe, expect, test, vi } from 'vitest'
import type { KafkaOptions, KafkaSasl } from '../../runtime/kafka/kafka-options.ts'
import { freePort } from '../../scripts/services/free-port.ts'
import { type KafkaService, startKafka } from '../../scripts/services/kafka.ts'
import { createTopics } from '../../scripts/services/topics.ts'
import { withBroker } from '../../scripts/services/with-broker.ts'
import { canStartKafka, connectTo, until } from '../support/kafka-world.ts'
import { batchOf, follow, publish, RecordingMember, readyPublisher } from '../support/transport-probes.ts'

// A further listener can be set only together with the two whose ports `startKafka` picks.
vi.mock('../../scripts/services/free-port.ts', { spy: true })

const HOST = '127.0.0.1'
const PASSWORD = 'the-right-password'
const WRONG = 'a-wrong-secret'
const SESSION_MS = 2000
const plain = { mechanism: 'PLAIN', username: 'app', password: PASSWORD } as const

let kafka: KafkaService
let secureBroker: string
let ca: string

/** The broker's own validator takes unsigned tokens. */
function token(): string {
  const now = Math.floor(Date.now() / 1000)
  const parts = [{ alg: 'none' }, { sub: 'app', iat: now - 1, exp: now + 600 }]
  return `${parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.')}.`
}

function secure(sasl: KafkaSasl = plain): KafkaOptions {
  return { brokers: [secureBroker], tls: { ca }, sasl }
}

/** Returns the certificate. */
async function createKeystore(file: string): Promise<string> {
  const keytool = process.env.JAVA_HOME ? join(process.env.JAVA_HOME, 'bin', 'keytool') : 'keytool'
  const run = (...args: string[]) =>
    promisify(execFile)(keytool, [...args, '-alias', 'broker', '-keystore', file, '-storepass', 'keystore'])
  await run('-genkeypair', '-keyalg', 'EC', '-dname', 'CN=broker', '-ext', `san=ip:${HOST}`)
  return (await run('-exportcert', '-rfc')).stdout
}

async function startSecureKafka(keystore: string): Promise<void> {
  const [port, controllerPort, securePort] = [await freePort(), await freePort(), await freePort()]
  vi.mocked(freePort).mockResolvedValueOnce(port).mockResolvedValueOnce(controllerPort)
  secureBroker = `${HOST}:${securePort}`
  const advertised = `PLAINTEXT://${HOST}:${port},SASL_SSL://${secureBroker}`
  const login = (mechanism: string, module: string, options = ''): Record<string, string> => ({
    [`listener.name.sasl_ssl.${mechanism}.sasl.jaas.config`]: `org.apache.kafka.common.security.${module} required ${options};`,
  })
  kafka = await startKafka({
    properties: {
      listeners: `${advertised},CONTROLLER://${HOST}:${controllerPort}`,
      'advertised.listeners': advertised,
      'listener.security.protocol.map': 'PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT',
      'ssl.keystore.location': keystore,
      'ssl.keystore.password': 'keystore',
      'sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-256,OAUTHBEARER',
      ...login('plain', 'plain.PlainLoginModule', `user_app="${PASSWORD}"`),
      ...login('scram-sha-256', 'scram.ScramLoginModule'),
      ...login('oauthbearer', 'oauthbearer.OAuthBearerLoginModule', 'unsecuredLoginStringClaim_sub="broker"'),
      'listener.name.sasl_ssl.connections.max.reauth.ms': SESSION_MS,
      'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
      'super.users': 'User:ANONYMOUS',
    },
  })
}

/** The user gets what an app needs on names that begin with `app`, and may only look at those with `peek`. */
async function addUser(): Promise<void> {
  const { READ, WRITE, CREATE, DELETE, DESCRIBE_CONFIGS, DESCRIBE } = AclOperations
  const grants = [
    ...[READ, WRITE, CREATE, DELETE, DESCRIBE_CONFIGS].map((right) => [ResourceTypes.TOPIC, 'app', right] as const),
    ...[DESCRIBE, DESCRIBE_CONFIGS].map((right) => [ResourceTypes.TOPIC, 'peek', right] as const),
    [ResourceTypes.GROUP, 'app', READ] as const,
    [ResourceTypes.TRANSACTIONAL_ID, 'app', WRITE] as const,
  ]
  const acls = grants.map(([resourceType, resourceName, operation]) => ({
    resourceType,
    resourceName,
    operation,
    resourcePatternType: ResourcePatternTypes.PREFIXED,
    principal: 'User:app',
    host: '*',
    permissionType: AclPermissionTypes.ALLOW,
  }))
  const salt = randomBytes(16)
  const saltedPassword = pbkdf2Sync(PASSWORD, salt, 4096, 32, 'sha256')
  const scram = { name: 'app', mechanism: 1, iterations: 4096, salt, saltedPassword } as const
  await withBroker({ host: HOST, port: kafka.nodes[0].port }, async (broker) => {
    await createAclsV3.api.async(broker, acls)
    await alterUserScramCredentialsV0.api.async(broker, [], [scram])
  })
}

describe.skipIf(!canStartKafka)('a broker with TLS, SASL and ACLs', () => {
  beforeAll(async () => {
    const folder = await mkdtemp(join(tmpdir(), 'millrace-keystore-'))
    try {
      ca = await createKeystore(join(folder, 'broker.p12'))
      await startSecureKafka(join(folder, 'broker.p12'))
    } finally {
      await rm(folder, { recursive: true })
    }
    await addUser()
    await createTopics(kafka.brokers, { 'app-orders': 1, 'peek-orders': 1, 'hidden-orders': 1 })
    return kafka.stop
  })

  test.each<KafkaSasl>([plain, { ...plain, mechanism: 'SCRAM-SHA-256' }, { mechanism: 'OAUTHBEARER', token }])(
    '$mechanism serves a whole transaction with no right on the cluster',
    async (sasl) => {
      const transport = connectTo(secure(sasl))
      const name = `app-${sasl.mechanism}`
      const p0 = { topic: name, partition: 0 }
      await transport.createInternalTopic(name, { partitions: 1, replicas: 1, maxBatchBytes: 100_000 })
      const own = new RecordingMember(transport, name, 'a', [p0])
      const feed = await follow(transport, p0)
      await until(() => expect(own.joins).toHaveLength(1))
      const publisher = await readyPublisher(transport, name)
      await publisher.send([{ ...p0, batch: batchOf('a') }])
      await publisher.sendOffsets(name, own.membership, [{ ...p0, offset: 1, metadata: '' }])
      await publisher.commit()
      await until(() => expect(feed.values).toEqual(['a']))
      await transport.purge([{ ...p0, offset: 1 }])
      expect(await transport.groupOffsets(name, [p0])).toMatchObject([{ offset: 1 }])
    },
  )

  test('a connection logs in again before its session ends, and no transaction fails', async () => {
    const tokens = vi.fn(token)
    const publisher = await readyPublisher(connectTo(secure({ mechanism: 'OAUTHBEARER', token: tokens })), 'app-long')
    const logins = tokens.mock.calls.length
    for (const end = performance.now() + 2 * SESSION_MS; performance.now() < end; ) {
      await publish(publisher, { topic: 'app-orders', partition: 0, batch: batchOf('a') })
    }
    expect(tokens.mock.calls.length).toBeGreaterThan(logins + 1)
  })

  test.each<KafkaSasl>([
    { ...plain, password: WRONG },
    { ...plain, mechanism: 'SCRAM-SHA-256', password: WRONG },
    { ...plain, mechanism: 'SCRAM-SHA-512', password: WRONG },
    { mechanism: 'OAUTHBEARER', token: WRONG },
  ])('a refused $mechanism login is a ConfigError, and shows the secret nowhere', async (sasl) => {
    const log = vi.fn()
    const transport = connectTo(secure(sasl), { info: log, warn: log, error: log })
    new RecordingMember(transport, 'app', 'a', [])
    const error = await transport.describeTopics(['app-orders']).catch((thrown: unknown) => thrown)
    expect(error).toMatchObject({ name: 'ConfigError', code: 'KAFKA_AUTHENTICATION' })
    await until(() => expect(log).toHaveBeenCalled())
    expect(inspect([error, log.mock.calls], { depth: null, showHidden: true })).not.toContain(WRONG)
  })

  test('what a token function throws is not passed on', async () => {
    const transport = connectTo(secure({ mechanism: 'OAUTHBEARER', token: () => Promise.reject(new Error(WRONG)) }))
    const error = await transport.describeTopics(['app-orders']).catch((thrown: unknown) => thrown)
    expect(error).toMatchObject({ name: 'UnavailableError', message: expect.stringContaining('token threw') })
    expect(inspect(error, { depth: null, showHidden: true })).not.toContain(WRONG)
  })

  test.each([
    ['an untrusted certificate', true],
    ['no TLS', false],
    ['a key that cannot be read', { key: WRONG, cert: WRONG }],
  ])('%s is a ConfigError', async (_, tls) => {
    const describing = connectTo({ ...secure(), tls }).describeTopics(['app-orders'])
    await expect(describing).rejects.toMatchObject({ name: 'ConfigError', code: 'KAFKA_TLS' })
  })

  test('a missing login is unavailability that points to the SASL settings', async () => {
    const describing = connectTo({ ...secure(), sasl: undefined }).describeTopics(['app-orders'])
    await expect(describing).rejects.toMatchObject({
      name: 'UnavailableError',
      message: expect.stringContaining('SASL'),
    })
  })

  test('a missing right is a ConfigError, or stops the one feed or output that needs it', async () => {
    const transport = connectTo(secure())
    const peek = { topic: 'peek-orders', partition: 0 }
    const notAuthorized = { name: 'ConfigError', code: 'NOT_AUTHORIZED' }
    await expect(transport.describeTopics(['hidden-orders'])).rejects.toMatchObject(notAuthorized)
    await expect(transport.groupOffsets('other', [peek])).rejects.toMatchObject(notAuthorized)
    await expect(transport.publisher('other').init()).rejects.toMatchObject(notAuthorized)
    await expect(transport.purge([{ ...peek, offset: 1 }])).rejects.toMatchObject(notAuthorized)
    const shape = { partitions: 1, replicas: 1, maxBatchBytes: 100_000 }
    await expect(transport.createInternalTopic('peek-new', shape)).rejects.toMatchObject(notAuthorized)
    await transport.createInternalTopic(peek.topic, shape)

    const feed = await follow(transport, peek)
    await until(() => expect(feed.failures).toMatchObject([{ name: 'StopError', code: 'NOT_AUTHORIZED' }]))
    for (const topic of ['peek-orders', 'hidden-orders']) {
      const outputs = ['app-orders', topic].map((name) => ({ topic: name, partition: 0, batch: batchOf('a') }))
      await expect((await readyPublisher(transport, 'app-denied')).send(outputs)).rejects.toMatchObject({
        code: 'UNPUBLISHABLE',
        message: expect.stringContaining(topic),
      })
    }
  })
})
