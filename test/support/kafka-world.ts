import { Admin } from '@platformatic/kafka'
import { expect, onTestFinished, vi } from 'vitest'
import { type Logger, silentLogger } from '../../core/logger.ts'
import type { KafkaOptions } from '../../runtime/kafka/kafka-options.ts'
import { createKafkaTransport } from '../../runtime/kafka/kafka-transport.ts'
import type { Transport } from '../../runtime/transport.ts'
import { createTopics } from '../../scripts/services/topics.ts'
import { kafkaBrokers } from './services.ts'
import type { TopicRules, TransportWorld } from './transport-scene.ts'

/** Whoever points the tests at a running Kafka may have no Java to start another with. */
export const canStartKafka: boolean = kafkaBrokers !== undefined && !process.env.MILLRACE_TEST_KAFKA_BROKERS

/** A transport that is closed when the test ends. */
export function connectTo(options: KafkaOptions, logger: Logger = silentLogger): Transport {
  const transport = createKafkaTransport(options, logger)
  onTestFinished(() => transport.close())
  return transport
}

/** An admin client that is closed when the test ends. */
export function adminOf(brokers: readonly string[]): Admin {
  const admin = new Admin({ clientId: 'millrace-tests', bootstrapBrokers: [...brokers] })
  onTestFinished(() => admin.close())
  return admin
}

export async function until(check: () => unknown): Promise<void> {
  await vi.waitFor(check, { timeout: 60_000, interval: 10 })
}

function toConfigs({ maxBatchBytes, compacted, maxFutureMs, maxPastMs }: TopicRules): Record<string, string | number> {
  return {
    // The probes' timestamps are old.
    'retention.ms': -1,
    ...(maxBatchBytes && { 'max.message.bytes': maxBatchBytes }),
    ...(compacted && { 'cleanup.policy': 'compact' }),
    ...(maxFutureMs && { 'message.timestamp.after.max.ms': maxFutureMs }),
    ...(maxPastMs && { 'message.timestamp.before.max.ms': maxPastMs }),
  }
}

export function kafkaWorld(brokers: readonly string[]): TransportWorld {
  return {
    connect: () => connectTo({ brokers }),
    createTopic: (name, partitions, rules = {}) => createTopics(brokers, { [name]: partitions }, toConfigs(rules)),
    async deleteTopic(name) {
      const admin = adminOf(brokers)
      await admin.deleteTopics({ topics: [name] })
      await until(async () => expect(await admin.listTopics()).not.toContain(name))
    },
    until,
  }
}
