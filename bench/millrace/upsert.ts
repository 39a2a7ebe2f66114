import { json, sqlTable, topic, topology } from 'millrace'
import { settingsFrom } from '../../examples/warehouse/settings.ts'
import { orderChange } from '../changes/change.ts'
import { COLUMNS, ORDERS, toRow } from '../changes/orders-table.ts'

const { inputTopic } = settingsFrom(process.env)

/** Drops repeated events, and keeps each order's highest version in a table. */
export default topology('upsert', (builder) => {
  builder
    .stream(topic(inputTopic, { value: json(orderChange) }))
    .groupByKey()
    .deduplicate('events', { id: ({ event_id }) => event_id })
    .mapValues(toRow)
    .to(sqlTable(ORDERS, { columns: COLUMNS, key: ['order_id'], version: 'version' }))
})
