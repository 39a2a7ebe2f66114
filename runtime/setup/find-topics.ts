import { ConfigError } from '../../core/errors.ts'
import type { LiveTopic } from '../plan.ts'
import type { Transport } from '../transport.ts'

export async function findTopics(transport: Transport, names: readonly string[]): Promise<Map<string, LiveTopic>> {
  const found = await transport.describeTopics(names)
  const missing = names.filter((name) => !found.has(name))
  if (missing.length === 0) return new Map([...found].map(([name, info]) => [name, { name, info }]))
  throw new ConfigError(
    'TOPIC_MISSING',
    `Kafka has no topic ${missing.map((name) => `"${name}"`).join(', ')}. Millrace creates only its internal topics: ` +
      'create the others, or correct their names.',
  )
}
