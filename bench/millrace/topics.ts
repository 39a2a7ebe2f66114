import { json, type Serde, string, topic } from 'millrace'
import { settingsFrom } from '../../examples/warehouse/settings.ts'

const { inputTopic, topicPrefix } = settingsFrom(process.env)
const unread: Serde<true> = { encode: () => '', decode: () => true }

export const unreadInput = topic(inputTopic, { value: unread })
export const parsedInput = topic(inputTopic, { value: json<{ order_id: string }>() })
export const textResults = topic(`${topicPrefix}-results`, { value: string() })
