import { bigLong, longKey, schemaRegistry, topic, topology } from 'millrace'
import { avro } from 'millrace/avro'

const registry = schemaRegistry({ url: 'http://registry.invalid' })
const fields = [
  { name: 'id', type: 'long' },
  { name: 'note', type: ['null', 'string'], default: null },
]
const value = avro<{ id: bigint }>(registry, { type: 'record', name: 'Event', fields }, { longs: 'bigint' })

export default topology('binary', (builder) =>
  builder
    .stream(topic('events', { key: longKey(), value }))
    .mapValues(({ id }) => id)
    .to(topic('ids', { key: longKey(), value: bigLong() })),
)
