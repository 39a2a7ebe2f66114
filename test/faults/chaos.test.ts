import { expect, test } from 'vitest'
import { runChaos } from '../chaos/run-chaos.ts'
import { canStartKafka } from '../support/kafka-world.ts'
import { mysqlUrl } from '../support/services.ts'

/** Few and short enough for a minute. `npm run chaos` has them all. */
const faults = [
  'kill',
  'freeze-in-transaction',
  'cut-before-commit',
  'cut-after-commit',
  'cut-before-end-txn',
  'cut-after-end-txn',
  'lose-transaction-coordinator',
  'mysql-down',
  'lock-table',
]

const canStartMysql = mysqlUrl !== undefined && !process.env.MILLRACE_TEST_MYSQL_URL

test.runIf(canStartKafka && canStartMysql)(
  'a minute of faults loses nothing, repeats nothing and needs no restart, in any of the five apps',
  { timeout: 600_000 },
  async () => {
    const { struck, examples, violations } = await runChaos({ minutes: 1, seed: 1, faults, log: console.log })
    expect(violations.slice(0, 20)).toEqual([])
    expect(examples.deadLetters.length).toBeGreaterThan(0)
    expect(Object.values(struck).filter((count) => count > 0).length).toBeGreaterThanOrEqual(4)
  },
)
