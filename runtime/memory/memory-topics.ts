import { UnavailableError } from '../../core/errors.ts'
import type { TopicInfo, TopicPartition } from '../transport.ts'
import { nameOf } from '../transport-errors.ts'
import { MemoryLog } from './memory-log.ts'

const DEFAULTS: Omit<TopicInfo, 'id' | 'partitions'> = {
  replicas: 1,
  maxBatchBytes: 1_048_588,
  compacted: false,
  keepsCompression: true,
  maxFutureMs: Number.POSITIVE_INFINITY,
  maxPastMs: Number.POSITIVE_INFINITY,
  retentionMs: Number.POSITIVE_INFINITY,
}

interface Topic {
  info: TopicInfo
  readonly logs: MemoryLog[]
}

export class MemoryTopics {
  /** Called when a partition has more to read. */
  readonly onCommitted = new Set<(topic: string, partition: number) => void>()
  /** Called when a fetch might get a new answer, be it an error. */
  readonly onChange = new Set<() => void>()
  readonly #topics = new Map<string, Topic>()
  #created = 0

  create(name: string, partitions: number, given: Partial<TopicInfo>): void {
    if (this.#topics.has(name)) throw new RangeError(`Topic "${name}" exists already.`)
    const info = { ...DEFAULTS, id: `memory-${++this.#created}`, ...given, partitions }
    this.#topics.set(name, { info, logs: [] })
    this.grow(name, partitions)
  }

  grow(name: string, partitions: number): void {
    const topic = this.#topics.get(name)
    if (!topic) throw new RangeError(`Topic "${name}" does not exist.`)
    if (partitions < topic.logs.length) throw new RangeError(`Topic "${name}" cannot lose partitions.`)
    while (topic.logs.length < partitions) topic.logs.push(new MemoryLog(name, topic.logs.length))
    topic.info = { ...topic.info, partitions }
    this.#changed()
  }

  delete(name: string): void {
    this.#topics.delete(name)
    this.#changed()
  }

  info(name: string): TopicInfo | undefined {
    return this.#topics.get(name)?.info
  }

  find({ topic, partition }: TopicPartition): MemoryLog | undefined {
    return this.#topics.get(topic)?.logs[partition]
  }

  log(target: TopicPartition): MemoryLog {
    const log = this.find(target)
    if (!log) throw new UnavailableError('KAFKA_UNAVAILABLE', `Kafka has no ${nameOf(target)}.`)
    return log
  }

  purge(target: TopicPartition, offset: number): void {
    this.log(target).purge(offset)
    this.#changed()
  }

  announce({ topic, partition }: TopicPartition): void {
    for (const listener of this.onCommitted) listener(topic, partition)
    this.#changed()
  }

  #changed(): void {
    for (const listener of this.onChange) listener()
  }
}
