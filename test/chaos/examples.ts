import inventory, { events, stock } from '../../examples/inventory/topology.ts'
import orderHistory, { history } from '../../examples/order-history/history.ts'
import ongoingOrders from '../../examples/order-history/ongoing.ts'
import { orders } from '../../examples/order-history/orders.ts'
import { APP } from './job.ts'

/** The apps that run beside the warehouse, unchanged. */
export const EXAMPLES = [inventory, orderHistory, ongoingOrders] as const
export const APPS: readonly string[] = [APP, ...EXAMPLES.map(({ name }) => name)]
export const EXAMPLE_TOPICS = { events: events.name, snapshots: orders.name } as const
export const TABLES = [stock, history] as const
