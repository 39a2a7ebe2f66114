import { createConnection, type RowDataPacket } from 'mysql2/promise'
import { beforeAll, describe, test } from 'vitest'
import { silentLogger } from '../../core/logger.ts'
import { DAY_MS, MIB } from '../../core/units.ts'
import { settingsFrom } from '../../examples/warehouse/settings.ts'
import { warehouse } from '../../examples/warehouse/warehouse.ts'
import { catalogOf } from '../../runtime/setup/make-plan.ts'
import { type MysqlService, runSql, startMysql } from '../../scripts/services/mysql.ts'
import { createMysqlBackend } from '../../state/mysql/mysql-backend.ts'
import { order } from '../support/deployment.ts'
import { Scene } from '../support/scene.ts'
import { kafkaBrokers, mysqlUrl } from '../support/services.ts'

const ABSENCE_MS = 200 * DAY_MS

describe
  .skipIf(!kafkaBrokers || !mysqlUrl || process.env.MILLRACE_TEST_MYSQL_URL)
  .concurrent('on a MySQL of its own', () => {
    let mysql: MysqlService

    async function blocksOf(ledger: string): Promise<number> {
      const connection = await createConnection(mysql.url)
      try {
        const [[{ id }]] = await connection.query<RowDataPacket[]>('SELECT id FROM millrace_stores WHERE name = ?', [
          ledger,
        ])
        return (await connection.query<RowDataPacket[]>(`SELECT 1 FROM millrace_blocks_${id}`))[0].length
      } finally {
        await connection.end()
      }
    }

    beforeAll(async () => {
      // Root is exempt from init-connect, so only the other user lives in the past.
      const past = `--init-connect=SET timestamp = UNIX_TIMESTAMP() - ${ABSENCE_MS / 1000}`
      mysql = await startMysql({ args: ['--max-allowed-packet=1M', past] })
      await runSql(mysql.url, 'CREATE USER past')
      await runSql(mysql.url, 'GRANT ALL ON millrace.* TO past')
      return mysql.stop
    })

    test('an app stopped for longer than its retention, then pruned, still sends what was pending', async (context) => {
      const { expect } = context
      const scene = new Scene(context, mysql.url)
      const [requests, batches, ...rest] = ['requests', 'batches', 'amendments', 'dead-letters'].map(
        (name) => `${scene.namespace}-${name}`,
      )
      await Promise.all([requests, batches, ...rest].map((name) => scene.createTopic(name)))
      const job = warehouse(settingsFrom({ WAREHOUSE_TOPIC_PREFIX: scene.namespace, WAREHOUSE_MAX_SIZE: '3' }))
      const before = await scene.start(job, { MYSQL_URL: mysql.url.replace('root@', 'past@') })
      await scene.send(
        [1, 2, 3, 4, 5].map((n) => order(`A${n}`, 'WH-1', n).value),
        0,
        requests,
      )
      await expect.poll(() => before.admin.pending('transfers', 'WH-1')).toMatchObject({ count: 2 })
      await before.stop()
      expect(await blocksOf('transfers-sealed')).toBe(1)

      const pruner = createMysqlBackend(`${scene.namespace}.warehouse`, { url: mysql.url }, silentLogger)
      context.onTestFinished(() => pruner.close())
      await pruner.open()
      await pruner.register(catalogOf(job))
      await pruner.prune(Math.floor(await pruner.now()))
      expect(await blocksOf('transfers-sealed')).toBe(0)

      await scene.start(job)
      await expect
        .poll(() => scene.values(batches))
        .toMatchObject([
          { order_ids: ['A1', 'A2', 'A3'] },
          { order_ids: ['A4', 'A5'], items: [{ sku: 'S1', quantity: 9 }] },
        ])
    })

    test("a bad record that is larger than MySQL's packets holds up no other", async (context) => {
      const { expect } = context
      const scene = new Scene(context, mysql.url)
      await scene.createTopic(scene.input.name, 1, { 'max.message.bytes': 4 * MIB })
      await scene.createTopic(scene.output.name)
      await scene.send([1, 'x'.repeat(2 * MIB), 10])
      const app = await scene.start()
      const outcome = async () => (await scene.read()).length === 2 || scene.log.some((line) => line.includes('PACKET'))
      await expect.poll(outcome).toBe(true)
      expect(await scene.values()).toEqual([1, 11])
      expect(await Array.fromAsync(app.admin.deadLetters())).toMatchObject([
        { code: 'RECORD_TOO_LARGE', origin: { offset: 1 } },
      ])
    })
  })
