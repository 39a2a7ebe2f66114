import type { Dice } from '../simulation/dice.ts'
import type { LoggedRequest } from './checker/evidence.ts'
import { PARTITIONS, TOPICS } from './job.ts'
import { readTopic } from './read-topic.ts'
import { Requests } from './requests.ts'
import type { Servers } from './servers.ts'

const [TICK_MS, RECORDS_PER_TICK] = [100, 20]

/** Sends 200 requests a second. A send that fails is not repeated: whatever reached the topic is the input. */
export class Traffic {
  readonly #servers: Servers
  readonly #timer: NodeJS.Timeout
  readonly #sending = new Map<number, Promise<unknown>>()
  /** By `partition@offset`. */
  readonly #acknowledgedAt = new Map<string, number>()

  constructor(servers: Servers, dice: Dice) {
    this.#servers = servers
    const sources = Array.from({ length: PARTITIONS }, (_, partition) => new Requests(dice, partition))
    let tick = 0
    this.#timer = setInterval(() => {
      const partition = tick++ % PARTITIONS
      if (this.#sending.has(partition)) return
      const done = () => this.#sending.delete(partition)
      this.#sending.set(partition, this.#send(partition, sources[partition]).then(done, done))
    }, TICK_MS)
  }

  async stop(): Promise<void> {
    clearInterval(this.#timer)
    await Promise.all(this.#sending.values())
  }

  /** Throws if the run proves nothing, because there was no input or Kafka itself lost some. */
  async readBack(): Promise<LoggedRequest[]> {
    const requests = (await readTopic(this.#servers, TOPICS.requests, 'READ_COMMITTED')).map((record) => ({
      ...record,
      acknowledgedAt: this.#acknowledgedAt.get(`${record.partition}@${record.offset}`),
    }))
    const found = requests.filter(({ acknowledgedAt }) => acknowledgedAt !== undefined).length
    if (found > 0 && found === this.#acknowledgedAt.size) return requests
    throw new Error(`Kafka acknowledged ${this.#acknowledgedAt.size} requests, and holds ${found} of them.`)
  }

  async #send(partition: number, source: Requests): Promise<void> {
    const make = () => Array.from({ length: RECORDS_PER_TICK }, () => source.next())
    const first = await this.#servers.produce(TOPICS.requests, partition, make)
    for (let at = 0; at < RECORDS_PER_TICK; at++) this.#acknowledgedAt.set(`${partition}@${first + at}`, Date.now())
  }
}
