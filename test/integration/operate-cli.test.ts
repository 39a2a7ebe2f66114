import { createConnection } from 'mysql2/promise'
import { describe, expect, onTestFinished, test } from 'vitest'
import { DAY_MS } from '../../core/units.ts'
import { dependency, topology } from '../../index.ts'
import { freePort } from '../../scripts/services/free-port.ts'
import { BLOCK_IDS_PER_MS } from '../../state/backend.ts'
import { order } from '../support/deployment.ts'
import { operating, WAREHOUSE } from '../support/operating.ts'
import { Scene } from '../support/scene.ts'
import { kafkaBrokers, mysqlUrl } from '../support/services.ts'

const ODD = "Hà's \u001b[2J"

async function withOrders() {
  const job = await operating()
  const apps = await job.startTwo()
  await job.send(order('A001', 'WH-42'), order('A002', 'WH-42', 2), order('B001', ODD), order('A003', 'WH-42', -1))
  await expect.poll(() => apps[0].admin.status()).toMatchObject({ waiting: { transfers: 3 }, deadLetters: 1 })
  return { job, apps }
}

describe.skipIf(!kafkaBrokers || !mysqlUrl)('commands against two instances', () => {
  test('find an order, flush its batch, show it and send it again', async () => {
    const { job } = await withOrders()
    expect(await job.run('pending')).toMatch(/^Hà's \\u001b\[2J +transfers +1 +.* ago +in 4m/m)
    expect(await job.json('pending', 'WH-42')).toMatchObject({
      count: 2,
      itemIds: expect.arrayContaining(['A001', 'A002']),
    })
    expect(await job.run('trace', 'A001')).toMatch(/key "WH-42": pending in batch \S+, due at .* \(in 4m/)
    expect(await job.run('trace', 'A003', '--key', 'WH-42')).toMatch(/^Dead letter 1 \(open\).*INVALID_VALUE/)
    expect(await job.run('flush', 'WH-42', '--dry-run')).toMatch(/^Seals batch \S+, with 2 items.*\nThis was a dry run/)
    expect(await job.slips()).toEqual([])
    await job.run('flush', 'WH-42')
    await job.send(order('A001', 'WH-42', 9))
    await expect.poll(job.slips).toHaveLength(1)
    const [slip] = await job.slips()
    await expect
      .poll(() => job.json('trace', 'A001', '--key', 'WH-42'))
      .toMatchObject({ sightings: [{ state: 'amended', batchId: slip.batch_id, reason: 'manual' }] })
    expect(await job.run('batch', 'show', slip.batch_id)).toMatch(/^ {2}"A001" .*"quantity":1/m)
    expect((await job.json('batch', 'show', slip.batch_id, '--key', 'WH-42')).items.map(({ id }) => id)).toEqual(
      slip.order_ids,
    )
    expect(await job.millrace('batch', 'resend', slip.batch_id)).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/Sends batch.*add --yes/s),
    })
    await job.run('batch', 'resend', slip.batch_id, '--yes')
    await expect.poll(job.slips).toEqual([slip, slip])
    expect((await job.json('history')).map(({ command }) => command)).toEqual(['batch resend', 'flush'])
    for (const args of [
      ['trace', 'A00'],
      ['pending', 'WH-42'],
      ['batch', 'show', 'x'],
      ['state', 'get', 'transfers-open', 'x'],
    ]) {
      expect((await job.millrace(...args)).status, args.join(' ')).toBe(3)
    }
  })

  test('state and the SQL views show the same, with the app up and down', async () => {
    const { job, apps } = await withOrders()
    expect(await job.run('state', 'list')).toMatch(/^transfers-items +ledger +by-warehouse +90d$/m)
    expect(await job.json('state', 'get', 'transfers-open', ODD)).toMatchObject({ key: ODD, value: { count: 1 } })
    const status = await job.json('status')
    expect(status.tasks).toMatchObject(
      Array(6).fill({ state: 'running', owner: expect.stringContaining(`:${process.pid}`) }),
    )
    await Promise.all(apps.map((app) => app.stop()))
    await job.send(order('A004'))

    expect(await job.millrace('status')).toMatchObject({
      status: 2,
      stdout: expect.stringMatching(/unowned +- +1 .*6 of 6 tasks have no owner/s),
    })
    expect(await job.run('state', 'get', 'transfers-items', 'WH-42', 'A002')).toContain('"quantity":2')
    expect(await job.run('state', 'list', 'transfers.max-wait')).toMatch(/^WH-42 +- +\d{13}$/m)
    const exported = (await job.run('state', 'export', 'transfers-items')).trim().split('\n')
    expect(exported.map((line) => JSON.parse(line).id).sort()).toEqual(['A001', 'A002', 'B001'])

    const connection = await createConnection({ uri: job.env.MYSQL_URL, timezone: 'Z' })
    onTestFinished(() => connection.destroy())
    const select = async (sql) => (await connection.query(sql))[0]
    const open = await job.json('pending', ODD)
    expect(await select("SELECT * FROM millrace_open_batches_view WHERE batch_key LIKE 'Hà%'")).toMatchObject([
      { app: job.name, step: 'transfers', batch_key: ODD, batch_id: open.id, items: 1, due_at: new Date(open.dueAt) },
    ])
    expect(await select('SELECT * FROM millrace_dead_letters_view')).toMatchObject([
      { state: 'open', record_key: 'A003', failed_at: expect.any(Date), resolved_at: null },
    ])
    expect(
      await select('SELECT * FROM millrace_tasks_view WHERE checkpointed_at > UTC_TIMESTAMP() - INTERVAL 5 MINUTE'),
    ).toContainEqual(expect.objectContaining({ stage: 'by-warehouse', claimed: 0 }))
    expect(
      await select("SELECT subject, reason, records FROM millrace_counts_view WHERE kind = 'dead-lettered'"),
    ).toEqual([{ subject: job.topics.requests, reason: 'INVALID_VALUE', records: 1 }])

    job.env.KAFKA_BROKERS = `127.0.0.1:${await freePort()}`
    expect(await job.millrace('status')).toMatchObject({
      status: 2,
      stdout: expect.stringMatching(/Waiting in transfers: 3.*Lag is unknown/s),
    })
  })

  test('pause, skip and resume', async () => {
    const { job } = await withOrders()
    await job.run('pause', '--reason', 'Stocktaking')
    await job.send(...['C1', 'C2'].map((id) => ({ ...order(id, 'WH-9'), partition: 1 })))
    expect(await job.run('status')).toMatch(/\/1 +paused +\S+ +2 .*\n {2}Stocktaking/s)
    await job.run('skip', '--partition', '1', '--to', 'next', '--yes')
    await job.run('resume')
    await expect.poll(() => job.millrace('pending', 'WH-9').then(({ stdout }) => stdout)).toMatch(/^ids +"C2"$/m)
    expect(await job.run('dead-letters', 'discard', '--all', '--dry-run')).toMatch(/^1 would be discarded/)
    expect(await job.json('reconcile')).toMatchObject({ inputs: [{ skipped: 1 }, {}], imbalances: [] })
    expect(await job.json('status')).toMatchObject({ deadLetters: 1, problems: [] })
  })

  test('breaker holds calls back on every instance', async (context) => {
    const scene = await Scene.create(context, 2)
    const via = dependency('erp', {})
    const calls = topology('job', (builder) =>
      builder
        .stream(scene.input)
        .mapAsync('call', async (value) => value, { via })
        .to(scene.output),
    )
    const [app] = await Promise.all([scene.start(calls), scene.start(calls)])
    await expect.poll(async () => (await app.admin.status()).breakers).toHaveLength(2)
    expect(await scene.launch(['breaker', 'open']).status).toBe(0)
    await Promise.all([scene.send([1], 0), scene.send([1], 1)])
    await expect.poll(() => app.admin.status()).toMatchObject({ waiting: { call: 2 } })
    const listing = scene.launch(['breaker'])
    await listing.status
    expect([listing.output().match(/^erp .* open, by an operator$/gm).length, await scene.values()]).toEqual([2, []])
    expect(await scene.launch(['breaker', 'close', 'erp']).status).toBe(0)
    await scene.expectOutputs([1, 1])
  })

  test('partitions shows old days, and prune drops them only when told to', async () => {
    const { job } = await withOrders()
    const connection = await createConnection(job.env.MYSQL_URL)
    onTestFinished(() => connection.destroy())
    const sealed = async () => (await job.json('partitions')).filter(({ store }) => store === 'transfers-sealed')
    const [first] = await sealed()
    const days = [100, 10].map((ago) => first.before - ago * DAY_MS)
    const added = [...days, first.before].map(
      (end) =>
        `PARTITION before_${new Date(end).toISOString().slice(0, 10).replaceAll('-', '')} VALUES LESS THAN (${end * BLOCK_IDS_PER_MS})`,
    )
    await connection.query(`ALTER TABLE ${first.table} REORGANIZE PARTITION ${first.partition} INTO (${added})`)
    expect(await job.run('partitions')).toMatch(/transfers-sealed .* expired$/m)
    expect(await job.run('prune', '--dry-run')).toContain('Drops 1 partitions of "transfers-sealed"')
    expect((await sealed()).slice(0, 2)).toMatchObject([{ before: days[0], expired: true }, { expired: false }])
    await job.run('prune')
    expect((await sealed())[0].before).toBe(days[1])
    const early = ['prune', '--store', 'transfers-sealed', '--older-than', '5d']
    expect((await job.millrace(...early)).stderr).toContain('NOT_CONFIRMED')
    await job.run(...early, '--yes')
    expect((await sealed())[0].before).toBe(first.before)
  })

  test("replay reads a topic's time range, and compares windows over it", async () => {
    const job = await operating()
    await job.startTwo()
    const start = Date.now() - 3_600_000
    await job.send(
      ...[0, 10, 12, 14, 30].map((minute) => ({ ...order(`A${minute}`), timestamp: start + minute * 60_000 })),
    )
    const range = ['--from', new Date(start + 60_000).toISOString(), '--to', String(start + 1_200_000)]
    expect(JSON.parse(await job.run('replay', WAREHOUSE, ...range)).value.order_ids).toEqual(['A10', 'A12', 'A14'])
    expect(await job.json('replay', WAREHOUSE, '--from', 'earliest', '--compare', 'idle=1m')).toMatchObject([
      { items: 5, batches: 3 },
      { batches: 5 },
    ])
  })
})
