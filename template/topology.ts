import { json, topic, topology } from 'millrace'
import { z } from 'zod'

const order = z.object({ id: z.string(), customer: z.string(), cents: z.number().int() })

export const orders = topic('orders', { value: json(order) })
export const invoices = topic('invoices', { value: json<{ id: string; orders: string[]; cents: number }>() })

export default topology('billing', (builder) => {
  builder
    .stream(orders)
    .filter((order) => order.cents > 0, 'free')
    .groupBy('by-customer', (order) => order.customer)
    .batch('invoice', { idle: '5m', maxWait: '1h', id: (order) => order.id })
    .mapValues(({ id, items }) => ({
      id,
      orders: items.map((order) => order.id),
      cents: items.reduce((sum, order) => sum + order.cents, 0),
    }))
    .to(invoices)
})
