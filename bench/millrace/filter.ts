import { json, topic, topology } from 'millrace'
import type { TransferRequest } from '../../examples/warehouse/request.ts'
import { settingsFrom } from '../../examples/warehouse/settings.ts'

export interface Summary {
  order_id: string
  location_id: string
  units: number
}

const { inputTopic, topicPrefix } = settingsFrom(process.env)

/** Parses JSON with no validation, keeps requests whose first quantity is even, and emits each one's total units. */
export default topology('filter', (builder) => {
  builder
    .stream(topic(inputTopic, { value: json<Required<TransferRequest>>() }))
    .filter(({ items }) => items[0].quantity % 2 === 0)
    .mapValues(({ order_id, location_id, items }) => ({
      order_id,
      location_id,
      units: items.reduce((sum, { quantity }) => sum + quantity, 0),
    }))
    .to(topic(`${topicPrefix}-results`, { value: json<Summary>() }))
})
