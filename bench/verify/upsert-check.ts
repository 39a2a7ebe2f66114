import { isRefused, ORDERS, type OrderRow, toRow } from '../changes/orders-table.ts'
import type { Run } from '../run.ts'
import type { Workload } from '../workloads.ts'
import { type Check, wrong } from './check.ts'
import { distinctChanges } from './distinct-changes.ts'

function expectRows(place: string, found: readonly OrderRow[], expected: Iterable<OrderRow>): void {
  const textOf = (row: OrderRow): string => JSON.stringify(toRow(row))
  const awaited = new Set(Array.from(expected, textOf))
  for (const row of found) if (!awaited.delete(textOf(row))) wrong(`${textOf(row)} should not be in ${place}`)
  const [first] = awaited
  if (first) wrong(`${awaited.size} rows are missing from ${place}, such as ${first}`)
}

async function refusedRows({ servers, database, contender }: Run): Promise<OrderRow[]> {
  if (contender.name !== 'millrace') return []
  const letters = await servers.query(`SELECT code, record_value FROM ${database}.millrace_dead_letters`)
  return letters.map(({ code, record_value }) =>
    String(code) === 'ROW_REFUSED' ? JSON.parse(String(record_value)) : wrong(`a dead letter has code ${code}`),
  )
}

/** The table holds each order's highest version that it accepts, and each row that it refuses is one dead letter. */
export function upsertCheck(workload: Workload): Check {
  return {
    accept: (output, _, value) => wrong(`the ${output} topic has a record: ${value}`),
    missing: () => undefined,
    async inspect(run) {
      const newest = new Map<string, OrderRow>()
      const refused: OrderRow[] = []
      for (const change of distinctChanges(workload)) {
        if (isRefused(change)) refused.push(change)
        else if (change.version > (newest.get(change.order_id)?.version ?? 0)) newest.set(change.order_id, change)
      }
      const stored = await run.servers.query(`SELECT * FROM ${run.database}.${ORDERS}`)
      expectRows('the table', stored as OrderRow[], newest.values())
      expectRows('the dead letters', await refusedRows(run), refused)
    },
  }
}
