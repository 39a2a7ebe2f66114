import { Counter, Gauge, Registry } from 'prom-client'

/** Publishers that share a registry share its metrics. */
export class PublisherMetrics {
  readonly registry: Registry
  readonly #publisher: string
  readonly #published: Counter
  readonly #spooled: Counter
  readonly #failures: Counter
  readonly #spooling: Gauge
  readonly #everSpooling = new Set<string>()

  constructor(publisher: string, registry = new Registry()) {
    this.registry = registry
    this.#publisher = publisher
    this.#published = this.#metric(Counter, 'records_total', 'Records committed to Kafka.', 'topic')
    this.#spooled = this.#metric(Counter, 'spooled_total', 'Records put in the spool.', 'topic')
    this.#failures = this.#metric(Counter, 'failures_total', 'Failed operations.', 'code')
    this.#spooling = this.#metric(Gauge, 'spooling', '1 while the spool holds records for the topic.', 'topic')
  }

  published(topic: string, count: number): void {
    this.#published.inc({ publisher: this.#publisher, topic }, count)
  }

  spooled(topic: string, count: number): void {
    this.#spooled.inc({ publisher: this.#publisher, topic }, count)
  }

  spooling(topics: ReadonlySet<string>): void {
    for (const topic of topics) this.#everSpooling.add(topic)
    for (const topic of this.#everSpooling)
      this.#spooling.set({ publisher: this.#publisher, topic }, Number(topics.has(topic)))
  }

  failed(code: string): void {
    this.#failures.inc({ publisher: this.#publisher, code })
  }

  #metric<M>(Kind: typeof Counter | typeof Gauge, suffix: string, help: string, label: string): M {
    const name = `millrace_publisher_${suffix}`
    const described = { name, help, labelNames: ['publisher', label], registers: [this.registry] }
    return (this.registry.getSingleMetric(name) ?? new Kind(described)) as M
  }
}
