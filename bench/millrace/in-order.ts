import { json, store, topic, topology } from 'millrace'
import { settingsFrom } from '../../examples/warehouse/settings.ts'
import { orderChange } from '../changes/change.ts'

export interface Total {
  version: number
  units: number
}

const { inputTopic, topicPrefix } = settingsFrom(process.env)

/** Takes each order's changes as deltas, and emits its running total after each, in order of version. */
export default topology('in-order', (builder) => {
  builder
    .stream(topic(inputTopic, { value: json(orderChange) }))
    .groupByKey()
    .inOrder('versions', { version: ({ version }) => version, contiguous: true })
    .aggregate(
      store<Total>('totals'),
      () => ({ version: 0, units: 0 }),
      (total, { version, units }) => ({ version, units: total.units + units }),
    )
    .toStream()
    .to(topic(`${topicPrefix}-results`, { value: json<Total>() }))
})
