import { setTimeout as sleep } from 'node:timers/promises'
import { deserialize, serialize } from 'node:v8'
import { z } from 'zod'
import { ConfigError, UnavailableError } from '../../core/errors.ts'
import { toId } from '../../core/key.ts'
import { checkOptions } from '../../core/options.ts'
import { pause } from '../../core/pause.ts'
import { type HotKeyOptions, hotKeyOptions, Spreader } from '../../core/spreader.ts'
import type { Sink } from '../../core/topic.ts'
import { type Duration, durationOption } from '../../core/units.ts'
import { topicOption } from '../../processors/check-processor.ts'
import type { Parcel } from '../../state/mysql/spool.ts'
import { appLogger } from '../default-logger.ts'
import { Problems } from '../instance/problems.ts'
import { PublisherMetrics } from '../metrics/publisher-metrics.ts'
import { AdvisedRates } from './advised-rates.ts'
import { Drainer } from './drainer.ts'
import { toParcel } from './parcel.ts'
import type { PublisherHost } from './publisher-host.ts'
import { type PublisherOptions, publisherOptions, type SendOptions, sendOptions } from './publisher-options.ts'
import { TopicLine } from './topic-line.ts'

/** A connection of `mysql2/promise`, or anything else that runs one SQL statement in the caller's transaction. */
export interface Transaction {
  query(sql: string): PromiseLike<unknown>
}

export interface TopicPublisher<V> {
  /**
   * Resolves once the record is durable, in Kafka or in the spool. Records are published in the order of their calls,
   * so there is no need to await each one. It waits while the advised rate says so.
   */
  send(value: V, options: SendOptions): Promise<void>
  /** Adds the record to the spool in the caller's transaction, so that it is published only if that commits. */
  enqueue(transaction: Transaction, value: V, options: SendOptions): Promise<void>
}

export interface Publisher extends AsyncDisposable {
  /** With `hot`, a busy key's records go to all partitions, so the topic's readers must not use `groupByKey`. */
  topic<V>(topic: Sink<V>, options?: { readonly hot?: HotKeyOptions<NoInfer<V>> }): TopicPublisher<V>
  /** Resolves once the spool is empty and nothing waits in memory. Rejects after `timeout`, `1m` by default. */
  flush(options?: { readonly timeout?: Duration }): Promise<void>
  /** Waits for the sends in progress, `20s` by default, then rejects the rest. The spool stays for the next process. */
  close(options?: { readonly timeout?: Duration }): Promise<void>
  /** What is failing now. */
  problems(): string[]
  /** In Prometheus' text format. */
  metrics(): Promise<string>
}

const FLUSH_POLL_MS = 50
/** What a waiting record costs beside its bytes. */
const RECORD_OVERHEAD = 600
const topicOptions = z.strictObject({ topic: topicOption, hot: hotKeyOptions.optional() })

/** Publishes each record once and in order, for readers that use `read_committed`. Kafka need not be up; MySQL must. */
export async function createPublisher(options: PublisherOptions): Promise<Publisher> {
  const settings = checkOptions('createPublisher()', publisherOptions, options)
  const { Spool } = await import('../../state/mysql/spool.ts')
  const { createKafkaTransport } = await import('../kafka/kafka-transport.ts')
  const spool = settings.mysql && new Spool(settings.name, settings.mysql)
  await spool?.open().catch((error) => {
    spool.close()
    throw error
  })
  const logger = appLogger(options.logger, { publisher: settings.name })
  const metrics = new PublisherMetrics(settings.name, options.registry)
  return new LivePublisher({
    settings,
    spool,
    metrics,
    transport: createKafkaTransport(settings.kafka, logger),
    rates: new AdvisedRates(settings.advice),
    problems: new Problems({ logger, observer: metrics }),
  })
}

class LivePublisher implements Publisher {
  readonly #host: PublisherHost
  readonly #stopping = new AbortController()
  readonly #drainer: Drainer | undefined
  readonly #lines = new Map<string, TopicLine>()
  #waitingBytes = 0
  #closing: Promise<void> | undefined

  constructor(parts: Omit<PublisherHost, 'signal'>) {
    const { signal } = this.#stopping
    this.#host = { ...parts, signal }
    this.#drainer = parts.spool && new Drainer(this.#host, parts.spool)
    void this.#drainer?.run()
    void parts.rates.follow(parts.problems, signal)
  }

  topic<V>(topic: Sink<V>, options: { readonly hot?: HotKeyOptions<V> } = {}): TopicPublisher<V> {
    const { hot } = checkOptions('topic()', topicOptions, { ...options, topic })
    const { name } = topic
    const line = this.#lines.get(name) ?? new TopicLine(this.#host, this.#drainer, name)
    this.#lines.set(name, line)
    const spreader = hot && new Spreader(hot)
    const wrap = (subject: string, value: V, given: SendOptions): Parcel => {
      checkOptions(subject, sendOptions, { ...given })
      const spreadBy = (key: string): string | undefined =>
        spreader?.spreads(key, Date.now()) ? toId(hot?.spreadBy(value as never)) : undefined
      return toParcel(topic, value, given, line.courier.info, spreadBy)
    }
    const inTurn = async (value: V, given: SendOptions, work: (value: V, given: SendOptions) => Promise<void>) => {
      if (this.#closing) throw closed()
      if (!line.prepare(topic)) return work(value, given)
      // The caller may change its objects while they wait.
      const copy = serialize([value, given])
      const release = this.#reserve(copy.length)
      try {
        for (let wait = line.prepare(topic); wait; wait = line.prepare(topic)) await wait
      } finally {
        release()
      }
      return work(...(deserialize(copy) as [V, SendOptions]))
    }
    return {
      send: (value, given) => inTurn(value, given, (...record) => this.#send(line, wrap('send()', ...record))),
      enqueue: (transaction, value, given) =>
        inTurn(value, given, (...record) => this.#enqueue(transaction, name, wrap('enqueue()', ...record))),
    }
  }

  async flush(options = {}): Promise<void> {
    const { timeout } = checkOptions('flush()', z.strictObject({ timeout: durationOption.prefault('1m') }), options)
    const giveUpAt = performance.now() + timeout
    while (this.#waitingBytes > 0 || (await this.#drainer?.look()) === false) {
      if (this.#stopping.signal.aborted) throw closed()
      if (performance.now() >= giveUpAt) {
        throw new UnavailableError('NOT_FLUSHED', ['Records still wait to be published.', ...this.problems()].join(' '))
      }
      await sleep(FLUSH_POLL_MS)
    }
  }

  async close(options = {}): Promise<void> {
    const { timeout } = checkOptions('close()', z.strictObject({ timeout: durationOption.prefault('20s') }), options)
    this.#closing ??= this.#close(timeout)
    return this.#closing
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  problems(): string[] {
    return this.#host.problems.list()
  }

  metrics(): Promise<string> {
    return this.#host.metrics.registry.metrics()
  }

  /** Counts a record against `memory` until the result is called. */
  #reserve(recordBytes: number): () => void {
    const { memory } = this.#host.settings
    if (this.#waitingBytes >= memory) {
      throw new UnavailableError(
        'PUBLISHER_FULL',
        `The record was not sent: ${memory} bytes already wait. Await earlier sends, or raise "memory".`,
      )
    }
    const bytes = recordBytes + RECORD_OVERHEAD
    this.#waitingBytes += bytes
    return () => {
      this.#waitingBytes -= bytes
    }
  }

  async #send(line: TopicLine, parcel: Parcel): Promise<void> {
    const release = this.#reserve(parcel.record.length)
    try {
      await line.send(parcel)
    } finally {
      release()
    }
  }

  async #enqueue(transaction: Transaction, topic: string, parcel: Parcel): Promise<void> {
    const { spool, metrics } = this.#host
    if (!spool)
      throw new ConfigError('BAD_OPTION', 'enqueue() needs a spool. Give createPublisher() the "mysql" option.')
    const { query, getConnection, promise } = Object(transaction)
    // A pool would commit the record at once, and a callback connection would not report a failure.
    if (typeof query !== 'function' || getConnection || promise) {
      throw new ConfigError('BAD_OPTION', "enqueue() takes the transaction's own connection, from mysql2/promise.")
    }
    for (const statement of spool.insertion(topic, [parcel])) await transaction.query(statement)
    metrics.spooled(topic, 1)
  }

  async #close(timeoutMs: number): Promise<void> {
    const { transport, spool } = this.#host
    const lines = [...this.#lines.values()]
    await Promise.race([Promise.all(lines.map((line) => line.finished())), pause(timeoutMs, this.#stopping.signal)])
    this.#stopping.abort(new UnavailableError('SEND_IN_DOUBT', 'The publisher closed before it knew the outcome.'))
    spool?.close()
    await transport.close()
    await Promise.all(lines.map(({ idle }) => idle))
  }
}

function closed(): ConfigError {
  return new ConfigError('PUBLISHER_CLOSED', 'The publisher has been closed. To publish again, create another.')
}
