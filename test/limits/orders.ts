import type { Orders } from '../../bench/input/orders.ts'
import { produce } from '../../bench/input/produce.ts'
import type { Servers } from '../../bench/servers.ts'
import { createTopics } from '../../scripts/services/topics.ts'

export const PARTITIONS = 6

/** One-to-one on 32-bit numbers, so that keys do not reach MySQL in the order of its indexes. */
export function scatter(number: number): string {
  return (Math.imul(number, 0x9e3779b1) >>> 0).toString(36)
}

/** New orders that go round the warehouses, so the first `warehouses` of them open a batch each. */
function ordersFor(warehouses: number): Orders {
  const location = (order: number): string => `WH-${scatter(order % warehouses)}`
  const request = (order: number) => ({
    order_id: `T-${scatter(order)}`,
    location_id: location(order),
    items: [0, 1].map((line) => ({ sku: `SKU-${(order * 7 + line) % 5000}`, quantity: 1 + (order % 8) })),
    version: 1,
  })
  const json = (order: number): string => JSON.stringify(request(order))
  return { identity: `${warehouses}`, orderAt: (event) => event, location, request, json }
}

/** A topic of orders that are keyed by their ids, so the job repartitions them. */
export interface OrderTopic {
  readonly name: string
  readonly records: number
  add(records: number): Promise<void>
}

export async function loadOrders(
  servers: Servers,
  name: string,
  records: number,
  warehouses: number,
  partitions = PARTITIONS,
): Promise<OrderTopic> {
  await createTopics(servers.kafka.brokers, { [name]: partitions })
  const workload = { orders: ordersFor(warehouses), keyed: false, partitions }
  const topic = {
    name,
    records: 0,
    async add(more: number): Promise<void> {
      await produce(
        servers.broker,
        name,
        workload as Parameters<typeof produce>[2],
        topic.records,
        topic.records + more,
      )
      topic.records += more
    },
  }
  await topic.add(records)
  return topic
}
