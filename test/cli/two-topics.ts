import { json, string, topic, topology } from 'millrace'

export const twoTopics = topology('two-topics', (builder) => {
  builder.stream(topic('events', { value: json() })).to(topic('copies', { value: json() }))
  builder.stream(topic('lines', { value: string() })).to(topic('texts', { value: string() }))
})
