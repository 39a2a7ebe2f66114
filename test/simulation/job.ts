import { json, mapStore, store, topic, topology } from '../../index.ts'

export const IDLE_MS = 2000
export const MAX_WAIT_MS = 9000
export const MAX_SIZE = 5

const orders = topic('orders', { value: json() })
const batches = topic('batches', { value: json() })
const running = topic('running', { value: json() })
const copies = topic('copies', { value: json() })

const count = store('count')
const queue = mapStore('queue')

/** Numbers each key's records, and lets each out of a queue when the next arrives. */
const numbering = {
  stores: [count, queue],
  load: ({ value }) => [{ store: queue, subKeys: [value.serial], first: 1 }],
  process({ value }, context) {
    const number = (context.state(count).get() ?? 0) + 1
    context.state(count).set(number)
    const [[subKey, previous] = []] = context.entries(queue).first(1)
    if (subKey) context.entries(queue).at(subKey).delete()
    context.entries(queue).at(value.serial).set(value.serial)
    context.forward({ serial: value.serial, number, previous })
    if (value.throws) throw new Error('On purpose, after writing.')
  },
}

/** A stage without state, a repartition, and every kind of store. */
export const job = topology(
  'simulated',
  (builder) => {
    const stream = builder.stream(orders)
    stream.to(copies)
    const byKey = stream.groupBy('by-key', (order) => order.key)
    byKey.process('numbering', numbering).to(running)
    byKey
      .batch('batching', {
        id: (order) => order.id,
        version: () => 1,
        idle: `${IDLE_MS}ms`,
        maxWait: `${MAX_WAIT_MS}ms`,
        maxSize: MAX_SIZE,
      })
      .to(batches)
  },
  { deadLetterTopic: 'dead' },
)
