import inventory, { events, stock } from '../../examples/inventory/topology.ts'
import orderHistory, { history } from '../../examples/order-history/history.ts'
import ongoingOrders from '../../examples/order-history/ongoing.ts'
import { orders } from '../../examples/order-history/orders.ts'
import calls, { audits, results } from './calls-job.ts'
import { APP } from './job.ts'

/** The apps that run beside the warehouse: three examples unchanged, and one with calls and lanes. */
export const EXAMPLES = [inventory, orderHistory, ongoingOrders, calls] as const
export const APPS: readonly string[] = [APP, ...EXAMPLES.map(({ name }) => name)]
export const EXAMPLE_TOPICS = {
  events: events.name,
  snapshots: orders.name,
  results: results.name,
  audits: audits.name,
} as const
export const TABLES = [stock, history] as const
