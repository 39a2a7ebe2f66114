import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { json, topic, topology } from 'millrace'
import { beforeAll, describe, type TestContext, test, vi } from 'vitest'
import { checkDeploy, optionsFromEnv } from '../../index.ts'
import { freePort } from '../../scripts/services/free-port.ts'
import { type MysqlService, runSql, startMysql } from '../../scripts/services/mysql.ts'
import { type Certificates, createCertificates } from '../support/certificates.ts'
import { get, order, type Variables } from '../support/deployment.ts'
import { aclsOn, KAFKA_RIGHTS, MYSQL_RIGHTS, provide, revoke } from '../support/documented-rights.ts'
import { canStartKafka } from '../support/kafka-world.ts'
import { Scene } from '../support/scene.ts'
import { type SecuredKafka, startSecuredKafka, unsignedToken } from '../support/secured-kafka.ts'
import { mysqlUrl } from '../support/services.ts'

vi.mock('../../scripts/services/free-port.ts', { spy: true })
vi.setConfig({ maxConcurrency: 6 })

const RUN = ['run', 'examples/warehouse/topology.ts']
/** Every password holds this, the wrong ones too. */
const SECRET = 'hunter2'
const PASSWORD = `${SECRET} /#%@`
const TOKEN = unsignedToken()
const LEAK = new RegExp(`${SECRET}|${TOKEN.split('.')[1]}|PRIVATE KEY`)

let folder: string
let files: Certificates
let kafka: SecuredKafka
let mysql: MysqlService

function urlOf(user: string, password = PASSWORD): string {
  return mysql.url.replace('root@', `${user}:${encodeURIComponent(password)}@`)
}

const withPassword = (mechanism: string, password = PASSWORD): Variables => ({
  KAFKA_SASL_MECHANISM: mechanism,
  KAFKA_SASL_USERNAME: 'app',
  KAFKA_SASL_PASSWORD: password,
})

const withToken = (file: string): Variables => ({
  ...withPassword('OAUTHBEARER', ''),
  KAFKA_SASL_TOKEN_FILE: join(folder, file),
})

const LOGINS: Record<string, () => Variables> = {
  PLAIN: () => withPassword('PLAIN'),
  'SCRAM-SHA-256': () => withPassword('SCRAM-SHA-256'),
  'SCRAM-SHA-512': () => withPassword('SCRAM-SHA-512'),
  OAUTHBEARER: () => withToken('token'),
  'client certificates': () => ({
    ...withPassword('', ''),
    KAFKA_SASL_USERNAME: '',
    KAFKA_BROKERS: kafka.certificateBroker,
    KAFKA_TLS_CERT_FILE: files.client.cert,
    KAFKA_TLS_KEY_FILE: files.client.key,
    MYSQL_URL: urlOf('certified'),
    MYSQL_TLS_CERT_FILE: files.client.cert,
    MYSQL_TLS_KEY_FILE: files.client.key,
  }),
}

const REFUSALS: [what: string, code: string, env: () => Variables][] = [
  ['a wrong Kafka password', 'KAFKA_AUTHENTICATION', () => withPassword('SCRAM-SHA-512', `${SECRET}!`)],
  ['a wrong token', 'KAFKA_AUTHENTICATION', () => withToken('wrong-token')],
  ["another authority's broker", 'KAFKA_TLS', () => ({ KAFKA_TLS_CA_FILE: files.stranger.cert })],
  [
    'a broker of another name',
    'KAFKA_TLS',
    () => ({ KAFKA_BROKERS: kafka.saslBroker.replace('127.0.0.1', 'localhost') }),
  ],
  ['a wrong MySQL password', 'MYSQL_LOGIN_REFUSED', () => ({ MYSQL_URL: urlOf('app', `${SECRET}!`) })],
  ['MySQL without TLS', 'MYSQL_LOGIN_REFUSED', () => ({ MYSQL_TLS_CA_FILE: '' })],
  ["another authority's MySQL", 'MYSQL_TLS', () => ({ MYSQL_TLS_CA_FILE: files.stranger.cert })],
  ['a MySQL of another name', 'MYSQL_TLS', () => ({ MYSQL_URL: urlOf('app').replace('127.0.0.1', 'localhost') })],
  [
    'a URL that is not percent-encoded',
    'BAD_OPTION',
    () => ({ MYSQL_URL: mysql.url.replace('root', `app:${PASSWORD}`) }),
  ],
]

function securedScene(context: TestContext): Scene {
  const scene = new Scene(context, urlOf('app'), kafka.brokers)
  const ca = files.authority.cert
  Object.assign(scene.env, withPassword('PLAIN'), {
    KAFKA_BROKERS: kafka.saslBroker,
    KAFKA_TLS_CA_FILE: ca,
    MYSQL_TLS_CA_FILE: ca,
  })
  return scene
}

/** A job with a second task, on topics whose rights no test takes away. */
async function twoStreams(context: TestContext) {
  const scene = securedScene(context)
  const [other, copy] = ['other', 'copy'].map((suffix) => topic(`${scene.namespace}-${suffix}`, { value: json() }))
  await provide(scene, KAFKA_RIGHTS, scene.group, [scene.input.name, other.name], [scene.output.name, copy.name])
  const job = topology('job', (builder) => {
    builder.stream(scene.input).to(scene.output)
    builder.stream(other).to(copy)
  })
  const sent: number[] = []
  async function expectOtherToGoOn(): Promise<void> {
    await scene.send([sent.length], 0, other.name)
    sent.push(sent.length)
    await scene.expectOutputs(sent, copy.name)
  }
  return { scene, job, expectOtherToGoOn }
}

describe
  .skipIf(!canStartKafka || !mysqlUrl || process.env.MILLRACE_TEST_MYSQL_URL)
  .concurrent('a secured deployment', () => {
    beforeAll(async () => {
      folder = mkdtempSync(join(tmpdir(), 'millrace-secrets-'))
      files = createCertificates(folder)
      writeFileSync(join(folder, 'token'), `${TOKEN}\n`)
      writeFileSync(join(folder, 'wrong-token'), SECRET)
      const { authority, server } = files
      kafka = await startSecuredKafka(files, PASSWORD)
      mysql = await startMysql({
        args: [`--ssl-ca=${authority.cert}`, `--ssl-cert=${server.cert}`, `--ssl-key=${server.key}`],
      })
      for (const [user, requirement] of Object.entries({ app: 'SSL', certified: 'X509' })) {
        await runSql(mysql.url, `CREATE USER ${user} IDENTIFIED BY '${PASSWORD}' REQUIRE ${requirement}`)
        await runSql(mysql.url, `GRANT ${MYSQL_RIGHTS} ON millrace.* TO ${user}`)
      }
      return async () => {
        await Promise.all([kafka.stop(), mysql.stop()])
        rmSync(folder, { recursive: true })
      }
    })

    test('check names a right that is missing on a topic', async (context) => {
      const scene = securedScene(context)
      await provide(scene, KAFKA_RIGHTS, scene.group, [scene.input.name], [scene.output.name])
      // The right to read keeps the topic visible.
      await scene.admin.createAcls({
        creations: aclsOn({ group: scene.group, input: scene.output, output: scene.output }, KAFKA_RIGHTS),
      })
      await revoke(scene, 'Write', 'Each output')
      const findings = await checkDeploy(scene.copies, optionsFromEnv({ ...scene.env, ...Object.values(LOGINS)[0]() }))
      context
        .expect(findings.filter(({ level }) => level === 'fail'))
        .toEqual([{ subject: `topic ${scene.output.name}`, level: 'fail', message: 'Grant Write to this user.' }])
    })

    test.for(Object.keys(LOGINS))(
      'with %s and the documented rights, run and resolve work and show no secret',
      async (login, context) => {
        const { expect } = context
        const scene = securedScene(context)
        const { namespace } = scene
        const [requests, ...outputs] = ['requests', 'batches', 'amendments', 'dead-letters'].map(
          (name) => `${namespace}-${name}`,
        )
        const app = `${namespace}.warehouse`
        await provide(scene, KAFKA_RIGHTS, app, [requests], outputs)
        const port = await freePort()
        const job = {
          WAREHOUSE_TOPIC_PREFIX: namespace,
          WAREHOUSE_IDLE: '1s',
          MILLRACE_START: 'earliest',
          MILLRACE_HTTP_PORT: `${port}`,
        }
        Object.assign(scene.env, LOGINS[login](), job)

        await scene.send([order('A1').value, 'not an order', order('A2').value], 0, requests)
        const first = scene.launch(RUN)
        await expect
          .poll(() => scene.values(outputs[0]), { interval: 500 })
          .toMatchObject([{ order_ids: ['A1', 'A2'] }])
        expect(await scene.values(outputs[2])).toEqual(['not an order'])
        const topics = [
          { name: `${app}.by-warehouse.repartition`, partitions: [{ partitionIndex: 0, timestamp: -2n }] },
        ]
        await expect
          .poll(async () => (await scene.admin.listOffsets({ topics }))[0].partitions[0].offset)
          .toBeGreaterThan(0n)
        const served = await Promise.all(['/readyz', '/metrics'].map(async (path) => (await get(port, path)).text()))
        expect(await scene.resolve()).toBe('No task is stopped.\nexit 0')
        const check = scene.launch(['check', RUN[1]])
        expect(await check.status, check.output()).toBe(0)
        served.push(check.output(), await (await get(port, '/')).text())
        first.kill('SIGTERM')

        expect(await first.status).toBe(0)
        expect(first.output()).not.toMatch(/AUTHORI[SZ]|MYSQL_|"purge"/)
        expect([first.output(), ...served].join()).not.toMatch(LEAK)
      },
    )

    test.for(KAFKA_RIGHTS)('$operation on $resource $name is needed', async (right, context) => {
      const scene = securedScene(context)
      await provide(
        scene,
        KAFKA_RIGHTS.filter((other) => other !== right),
        scene.group,
        [scene.input.name],
        [scene.output.name],
      )
      await scene.send([1])
      const job = topology('job', (builder) =>
        builder
          .stream(scene.input)
          .groupBy('all', () => 'all')
          .batch('ones', { maxSize: 1, idle: '1h', maxWait: '1h' })
          .to(scene.output),
      )
      await scene.start(job).catch((error) => scene.log.push(`${error.message} ${error.code}`))
      await context.expect.poll(() => scene.log.join('\n')).toMatch(/Grant |AUTHORI[SZ]/)
    })

    test('losing Write on an output stops its task alone, until the right is back', async (context) => {
      const { scene, job, expectOtherToGoOn } = await twoStreams(context)
      const app = await scene.start(job)
      await scene.expectReady(app)
      const restore = await revoke(scene, 'Write', 'Each output')
      await scene.send([1])
      await scene.expectProblem(app, scene.output.name)
      await expectOtherToGoOn()
      await scene.expectStops(`${scene.input.name}/0 [UNPUBLISHABLE]`)
      await restore()
      await scene.expectOutputs([1])
      await scene.expectReady(app)
    })

    test('an input that may not be read stops its task alone, at a takeover and while it runs', async (context) => {
      const { scene, job, expectOtherToGoOn } = await twoStreams(context)
      const lookOnly = aclsOn(scene, [
        { resource: 'Topic', name: 'Each input', pattern: 'Literal', operation: 'Describe' },
      ])
      await scene.admin.createAcls({ creations: lookOnly })
      const restore = await revoke(scene, 'Read', 'Each input')
      const app = await scene.start(job)
      const refusal = () => scene.log.find((line) => line.includes('NOT_AUTHORIZED'))
      await context.expect.poll(refusal).toBeDefined()
      context.expect(refusal()).toContain(`task ${scene.input.name}/0`)
      await expectOtherToGoOn()
      await restore()
      await scene.admin.deleteAcls({ filters: lookOnly })
      await scene.send([1])
      await scene.expectOutputs([1])

      await revoke(scene, 'Read', 'Each input')
      await scene.send([2])
      await scene.expectProblem(app, scene.input.name)
      await expectOtherToGoOn()
      await restore()
      await scene.expectOutputs([1, 2])
      await scene.expectReady(app)
    })

    test.for(REFUSALS)('%s fails the start with %s, and shows no secret', async ([, code, env], context) => {
      const { expect } = context
      const run = securedScene(context).launch(RUN, env())
      expect(await run.status).toBe(1)
      expect(run.output()).toContain(`[${code}]`)
      expect(run.output()).not.toMatch(LEAK)
    })
  })
