import { dependency, json, string, topic, topology } from 'millrace'
import type { TransferRequest } from '../../examples/warehouse/request.ts'
import { settingsFrom } from '../../examples/warehouse/settings.ts'
import { orderNumber } from '../input/orders.ts'
import { BAD_KEY, callMs } from '../workloads.ts'

const { inputTopic, topicPrefix } = settingsFrom(process.env)
const via = dependency('remote', { concurrency: Number(process.env.BENCH_CONCURRENCY) })

const { BENCH_BAD_KEY } = process.env

function call({ order_id, location_id }: TransferRequest): Promise<string> {
  if (BENCH_BAD_KEY && location_id === BAD_KEY)
    return BENCH_BAD_KEY === 'hangs' ? new Promise(() => {}) : Promise.reject(new Error('On purpose.'))
  const ms = callMs(orderNumber(order_id))
  // Node would make a timer of 0 ms one of 1 ms.
  return new Promise((resolve) => (ms === 0 ? resolve(order_id) : setTimeout(resolve, ms, order_id)))
}

/** Parses each request, waits as a call would, and emits the order's id. */
export default topology('calls', (builder) => {
  builder
    .stream(topic(inputTopic, { value: json<TransferRequest>() }))
    .groupByKey()
    .mapAsync('call', call, { via })
    .to(topic(`${topicPrefix}-results`, { value: string() }))
})
