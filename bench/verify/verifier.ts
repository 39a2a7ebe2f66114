import { BatchReader } from '../../runtime/record-batch.ts'
import type { Feed } from '../../runtime/transport.ts'
import type { Run } from '../run.ts'
import { attributionCheck } from './attribution-check.ts'
import { callsCheck } from './calls-check.ts'
import type { Check } from './check.ts'
import { countCheck } from './count-check.ts'
import { streamJoinCheck, tableJoinCheck, windowedCountCheck } from './event-time-checks.ts'
import { filterCheck } from './filter-check.ts'
import { inOrderCheck } from './in-order-check.ts'
import { upsertCheck } from './upsert-check.ts'
import { warehouseCheck } from './warehouse-check.ts'

const CHECKS = {
  warehouse: warehouseCheck,
  count: countCheck,
  filter: filterCheck,
  'windowed-count': windowedCountCheck,
  'table-join': tableJoinCheck,
  'stream-join': streamJoinCheck,
  upsert: upsertCheck,
  'in-order': inOrderCheck,
  calls: callsCheck,
  attribution: attributionCheck,
}

type OutputFeed = Feed & { offset: number }

/** Reads a run's outputs with `read_committed`, and holds them to its job's check. */
export class Verifier {
  readonly #run: Run
  readonly #check: Check
  readonly #onOrder: (order: number) => void
  readonly #feeds: OutputFeed[] = []
  #failure: unknown

  /** `onOrder` gets the first order of each output record, as soon as that can be read. */
  constructor(run: Run, onOrder: (order: number) => void = () => {}) {
    this.#run = run
    this.#check = CHECKS[run.workload.job](run.workload)
    this.#onOrder = onOrder
  }

  /**
   * Reads from now on. Once `during` is done and the output is complete, calls `after`; then stops the contender and
   * reads to the end, where nothing more may turn up.
   */
  async verify(during?: () => Promise<void>, after?: () => Promise<void>): Promise<void> {
    const { transport } = this.#run.servers
    try {
      await this.#read()
      await during?.()
      await this.#until(() => this.#check.missing())
      await after?.()
      await this.#run.stop()
      const ends = await transport.listOffsets(this.#feeds, 'latest')
      await this.#until(() => {
        const behind = this.#feeds.find(({ offset }, at) => offset < ends[at])
        return behind && `${behind.topic} cannot be read past offset ${behind.offset}`
      })
      await this.#check.inspect?.(this.#run)
    } finally {
      for (const feed of this.#feeds) transport.reader.remove(feed)
    }
  }

  #until(missing: () => string | undefined): Promise<void> {
    return this.#run.until(() => {
      if (this.#failure) throw this.#failure
      return missing()
    })
  }

  async #read(): Promise<void> {
    const { outputs, servers, workload } = this.#run
    const topics = await servers.transport.describeTopics([...outputs.values()])
    for (const [output, topic] of outputs) {
      for (let partition = 0; partition < workload.partitions; partition++) {
        const feed: OutputFeed = {
          topic,
          partition,
          topicId: topics.get(topic)?.id ?? '',
          offset: 0,
          wanted: () => feed.offset,
          deliver: ({ batches, nextOffset }) => {
            try {
              for (const batch of batches) this.#accept(output, batch)
            } catch (error) {
              feed.fail(error as Error)
            }
            feed.offset = nextOffset
          },
          fail: (error) => {
            this.#failure ??= error
          },
        }
        this.#feeds.push(feed)
        servers.transport.reader.add(feed)
      }
    }
  }

  #accept(output: string, batch: Buffer): void {
    const reader = new BatchReader(this.#run.servers.transport.decompress(batch))
    for (let record = reader.next(); record; record = reader.next()) {
      const order = this.#check.accept(output, String(record.key), String(record.value))
      if (order !== undefined) this.#onOrder(order)
    }
  }
}
