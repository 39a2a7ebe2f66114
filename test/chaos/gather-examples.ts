import { type ConnectedAdmin, connectAdmin, type Topology } from 'millrace'
import ongoingOrders, { ongoing } from '../../examples/order-history/ongoing.ts'
import warehouse from '../../examples/warehouse/topology.ts'
import type { ExampleEvidence, ExampleInputs, Snapshot } from './checker/example-evidence.ts'
import { EXAMPLES } from './examples.ts'
import { APP } from './job.ts'
import type { Servers } from './servers.ts'

/** Call it once the apps have nothing left to do. */
export async function gatherExamples(servers: Servers, inputs: ExampleInputs): Promise<ExampleEvidence> {
  const stock = await servers.select<{ sku: string; reserved: number }>('SELECT sku, reserved FROM reserved_stock')
  const history = await servers.select<Snapshot>(`SELECT order_id, customer_id, state, version_us,
    CONCAT(REPLACE(created_at, ' ', 'T'), 'Z') AS created_at FROM order_history`)
  const letters = await servers.select<{ code: string; record_value: Buffer | null }>(
    `SELECT code, record_value FROM millrace_dead_letters WHERE app <> '${APP}'`,
  )

  const imbalances: Record<string, readonly string[]> = {}
  for (const topology of [warehouse, ...EXAMPLES]) {
    imbalances[topology.name] = (await withAdmin(servers, topology, (admin) => admin.reconcile())).imbalances
  }
  const index: Record<string, string[]> = {}
  await withAdmin(servers, ongoingOrders, async (admin) => {
    for (const customer of new Set(inputs.snapshots.map(({ customer_id }) => customer_id))) {
      const ids = await admin.get(ongoing, customer)
      if (ids) index[customer] = ids
    }
  })
  return {
    ...inputs,
    stock: Object.fromEntries(stock.map(({ sku, reserved }) => [sku, reserved])),
    history,
    ongoing: index,
    deadLetters: letters.map(({ code, record_value }) => ({ code, value: String(record_value) })),
    imbalances,
  }
}

async function withAdmin<T>(
  { kafka, mysql }: Servers,
  topology: Topology,
  use: (admin: ConnectedAdmin) => Promise<T>,
): Promise<T> {
  const admin = await connectAdmin(topology, { kafka: { brokers: kafka.brokers }, mysql: { url: mysql.url } })
  try {
    return await use(admin)
  } finally {
    await admin.close()
  }
}
