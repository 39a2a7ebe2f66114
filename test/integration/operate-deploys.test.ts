import { describe, expect, onTestFinished, test } from 'vitest'
import { partitionOf } from '../../core/partitioner.ts'
import { checkDeploy, optionsFromEnv, sqlTable, store, topology } from '../../index.ts'
import { runSql } from '../../scripts/services/mysql.ts'
import { dump } from '../support/dump.ts'
import { sender } from '../support/kafka-client.ts'
import { sqlSession } from '../support/mysql-apps.ts'
import { idsOf, operating, orders, WAREHOUSE } from '../support/operating.ts'
import { readTopic } from '../support/read-topic.ts'
import { adding, Scene } from '../support/scene.ts'
import { kafkaBrokers, mysqlUrl, uniqueName } from '../support/services.ts'

const placed = (records, width) =>
  records.map((record) => ({ ...record, partition: partitionOf('java', record.key, width) }))
const waiting = async (app) => (await app.admin.status()).waiting.transfers
async function flushAll({ admin }) {
  await Promise.all((await admin.openBatches()).map(({ key }) => admin.flush('transfers', key)))
}

describe.skipIf(!kafkaBrokers || !mysqlUrl)('deploys', () => {
  test.each([false, true])('6 partitions become 12 with open batches and unread records (keyed: %s)', async (keyed) => {
    const job = await operating({ WAREHOUSE_KEYED: String(keyed), WAREHOUSE_MAX_SIZE: '7' }, 6)
    let apps = await job.startTwo()
    await job.send(...placed(orders(0, 400), 6))
    await expect.poll(async () => [(await job.shipped()).length, await waiting(apps[0])]).toEqual([280, 120])
    const before = await apps[0].admin.openBatches()
    expect((await job.millrace('repartition', '--to', '12', '--yes')).stderr).toContain(
      keyed ? 'First give topic' : 'APP_RUNNING',
    )
    await job.run('pause', keyed ? job.topics.requests : 'by-warehouse')
    await job.send(...placed(orders(400, 520), 6))
    if (!keyed) await expect.poll(async () => (await apps[0].admin.reconcile()).inputs[0].read).toBe(520)
    await Promise.all(apps.map((app) => app.stop()))
    await job.widen(12)
    await sender()(job.topics.requests, placed(orders(520, 600), 12))

    expect(await job.run('repartition', '--to', '12', '--dry-run')).toContain('from 6 to 12 partitions')
    await job.run('repartition', '--to', '12', '--yes')
    await job.run('resume')
    expect(new Set(await job.json('pending'))).toEqual(new Set(before))
    apps = await job.startTwo()
    await sender()(job.topics.requests, placed([...orders(0, 600), ...orders(600, 640)], 12))
    // The producer sends a request again if a new partition was not ready for it, so Kafka says how many there are.
    const { length } = await readTopic(kafkaBrokers, job.topics.requests)
    await expect
      .poll(async () => (await apps[0].admin.reconcile()).steps.find(({ step }) => step === 'transfers').in)
      .toBe(length)
    await flushAll(apps[0])

    await expect.poll(job.shipped).toEqual(idsOf(orders(0, 640)))
    const slips = await job.slips()
    expect(before.filter(({ id }) => !slips.some(({ batch_id }) => batch_id === id))).toEqual([])
    const unordered = slips.filter(({ order_ids }) =>
      order_ids.some((id, at) => Number(id.slice(1)) < Number(order_ids[at - 1]?.slice(1))),
    )
    if (keyed) expect(unordered).toEqual([])
    expect((await job.json('status')).tasks).toHaveLength(keyed ? 12 : 24)
    expect(await job.json('reconcile')).toMatchObject({ imbalances: [] })
    expect(await job.json('status')).toMatchObject({ deadLetters: 0, parked: 0 })
  })

  test('a store is added and rolled back under traffic, then renamed and dropped', async (context) => {
    const scene = await Scene.create(context, 2)
    const last = store('last')
    const wider = topology('job', (builder) => {
      const grouped = builder.stream(scene.input).groupByKey()
      grouped.process('add', adding).to(scene.output)
      grouped.aggregate(
        last,
        () => 0,
        (_, value) => value,
      )
    })
    const apps = await Promise.all([scene.start(), scene.start()])
    expect(await checkDeploy(wider, optionsFromEnv(scene.env))).toContainEqual({
      subject: 'topology',
      level: 'ok',
      message: expect.stringMatching(/^\+ stage \S+ keeps value store last$/m),
    })
    let [sent, sending] = [0, true]
    const traffic = (async () => {
      for (; sending; sent++) await Promise.all([scene.send([1], 0), scene.send([1], 1)])
    })()
    for (const job of [wider, scene.sums]) {
      for (const at of [0, 1]) {
        const old = apps[at]
        apps[at] = await scene.start(job)
        await scene.expectReady(apps[at])
        await old.stop()
        const target = sent + 20
        await expect.poll(async () => (await scene.read()).length).toBeGreaterThan(2 * target)
      }
    }
    sending = false
    await traffic
    await expect.poll(async () => (await scene.read()).length).toBeGreaterThanOrEqual(2 * sent)
    const totals = Array.from({ length: sent }, (_, at) => String(at + 1))
    const byKey = Map.groupBy(await scene.read(), ({ key }) => key)
    expect([...byKey.values()].map((records) => records.map(({ value }) => value))).toEqual([totals, totals])

    const run = async (...args) => {
      const command = scene.launch(args)
      return `${await command.status} ${command.output()}`
    }
    expect(await run('state', 'list')).toMatch(/^last +rows +\(no longer used\)/m)
    expect(await run('state', 'drop', 'last', '--yes')).toContain('APP_RUNNING')
    await Promise.all(apps.map((app) => app.stop()))
    expect(await run('state', 'drop', 'last', '--yes')).toMatch(/^0 Removes/)
    expect(await run('state', 'rename', 'total', 'last')).toMatch(/^0 Renames "total" to "last"/)
    expect(await run('state', 'get', 'last', 'a')).toBe(`0 ${sent}\n`)
    await expect(scene.start()).rejects.toMatchObject({ code: 'TOPOLOGY_CHANGED' })
  })

  test('check and migrate take an empty database to a running app, and check changes nothing', async () => {
    const job = await operating({ MILLRACE_MIGRATE: 'verify' })
    const sql = await sqlSession(job.env.MYSQL_URL)
    expect(await job.millrace('check', WAREHOUSE)).toMatchObject({
      status: 2,
      stdout: expect.stringMatching(/^fail +MySQL schema: .*millrace migrate/m),
    })
    expect([await job.json('migrate', '--dry-run'), await sql('SHOW TABLES')]).toEqual([
      { from: 0, to: 1, dryRun: true },
      [],
    ])
    const script = await job.run('migrate', '--print')
    for (const statement of (script + script).split(';\n').filter((text) => text.trim())) await sql(statement)
    expect(await job.run('migrate')).toContain('at version 1 already')
    expect(await job.run('check', WAREHOUSE)).toMatch(/This is its first start.*It is safe to deploy/s)
    expect(await sql('SELECT COUNT(*) FROM millrace_settings')).toEqual(['0'])
    await job.startTwo()
    expect(await job.json('check', WAREHOUSE)).toMatchObject({ safe: true })
    job.env.WAREHOUSE_KEYED = 'true'
    expect(await job.millrace('check', WAREHOUSE)).toMatchObject({
      status: 2,
      stdout: expect.stringMatching(/- stage by-warehouse runs transfers.*TOPOLOGY_CHANGED/s),
    })
  })

  test("check names missing grants, a sink's missing index and unsafe settings", async (context) => {
    const scene = await Scene.create(context, 1, { 'unclean.leader.election.enable': 'true' })
    const url = new URL(scene.env.MYSQL_URL)
    const user = uniqueName('user').replace('-', '_')
    const sql = await sqlSession(url.href)
    await sql(`CREATE USER ${user}`)
    await sql(`GRANT SELECT, INSERT, UPDATE, CREATE, DROP ON ${url.pathname.slice(1)}.* TO ${user}`)
    await sql('CREATE TABLE loose (id INT NOT NULL, version INT NOT NULL)')
    await sql('CREATE TABLE keyed (id INT NOT NULL PRIMARY KEY, version INT NOT NULL)')
    const [before] = await sql('SELECT @@sync_binlog')
    await sql('SET GLOBAL sync_binlog = 0')
    onTestFinished(() =>
      runSql(mysqlUrl, `SET GLOBAL sync_binlog = ${before}`).then(() => runSql(mysqlUrl, `DROP USER ${user}`)),
    )
    const job = topology('job', (builder) => {
      const rows = builder.stream(scene.input).mapValues((id) => ({ id, version: 1 }))
      for (const name of ['loose', 'keyed'])
        rows.to(sqlTable(name, { columns: { id: 'int', version: 'int' }, key: ['id'], version: 'version' }))
    })
    Object.assign(url, { username: user, password: '' })
    const findings = await checkDeploy(job, optionsFromEnv({ ...scene.env, MYSQL_URL: url.href }))
    expect(
      Object.fromEntries(
        findings.filter(({ level }) => level === 'fail').map(({ subject, message }) => [subject, message]),
      ),
    ).toEqual({
      'MySQL durability': expect.stringContaining('sync_binlog is 0'),
      'MySQL rights': 'GRANT DELETE, ALTER, LOCK TABLES, CREATE VIEW to this user.',
      'table loose': expect.stringContaining('no primary or unique key'),
      'table keyed': 'GRANT DELETE to this user.',
      'Kafka elections': expect.stringContaining(scene.input.name),
    })
    expect(await sql('SHOW TABLES')).toEqual(['keyed', 'loose'])
  })

  test('the restore drill: from an older dump to a running app, with what is sent again shown first', async () => {
    const job = await operating({ MILLRACE_START: 'earliest' }, 2)
    let apps = await job.startTwo()
    const [before, after, later] = [orders(0, 2), orders(40, 43), orders(3, 5)]
    await job.send(...before)
    await expect.poll(() => waiting(apps[0])).toBe(2)
    const restore = await dump(job.env.MYSQL_URL)
    await job.send(...after)
    await expect.poll(() => waiting(apps[0])).toBe(5)
    await flushAll(apps[0])
    await Promise.all(apps.map((app) => app.stop()))
    const sent = await job.slips()
    await restore()
    await job.send(...later)

    apps = [job.createApp(), job.createApp()]
    await Promise.all(apps.map((app) => app.start()))
    await expect.poll(async () => (await apps[0].admin.stops()).length).toBeGreaterThanOrEqual(3)
    await expect.poll(async () => (await job.millrace('status')).stdout).toContain('stopped with MYSQL_BEHIND')
    const { status, stderr: shown } = await job.millrace('resolve', 'resend')
    expect([status, sent.length]).toEqual([1, 3])
    expect(shown).toMatch(/These batches are open.*are read again.*3 outputs were sent after.*add --yes/s)
    for (const { batch_id } of sent) expect(shown).toContain(batch_id)
    expect(await job.slips()).toEqual(sent)

    const decide = async () => {
      const codes = new Set(
        (await apps[0].admin.stops()).filter(({ code, choices }) => !choices[code]).map(({ code }) => code),
      )
      if (codes.has('MYSQL_BEHIND')) await job.millrace('resolve', 'resend', '--yes')
      else if (codes.has('OFFSET_OUT_OF_RANGE')) await job.millrace('resolve', 'skip', '--yes')
      return [await waiting(apps[0]), (await apps[0].admin.status()).problems]
    }
    await expect.poll(decide, { interval: 500 }).toEqual([7, []])
    await flushAll(apps[0])
    await expect.poll(job.shipped).toEqual(idsOf([...before, ...after, ...before, ...after, ...later]))
  })
})
