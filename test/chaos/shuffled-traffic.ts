import type { Dice } from '../simulation/dice.ts'
import { PARTITIONS } from './job.ts'
import { readTopic } from './read-topic.ts'
import type { Servers } from './servers.ts'
import { waitFor } from './wait-for.ts'

const [TICK_MS, RECORDS_PER_TICK] = [200, 12]
/** Each send draws from at least this many, so an order's records are spread over several seconds. */
const POOL = 150
const FLUSH_TIMEOUT_MS = 60_000

/**
 * Sends 60 records a second, in any order, to any partition, and a fifth of them twice. What is not acknowledged is
 * sent again, so every order that is begun is whole in the end.
 */
export class ShuffledTraffic<Value> {
  readonly #servers: Servers
  readonly #topic: string
  readonly #timer: NodeJS.Timeout
  readonly #sending = new Map<number, Promise<void>>()
  readonly #made = new Set<string>()
  readonly #pool: string[] = []

  constructor(servers: Servers, topic: string, dice: Dice, lifeOf: (dice: Dice, id: string) => Value[]) {
    this.#servers = servers
    this.#topic = topic
    let [tick, orders] = [0, 0]
    this.#timer = setInterval(() => {
      const partition = tick++ % PARTITIONS
      if (this.#sending.has(partition)) return
      while (this.#pool.length < POOL) {
        for (const text of lifeOf(dice, `O${orders++}`).map((value) => JSON.stringify(value))) {
          this.#made.add(text)
          this.#pool.push(...(dice.chance(0.2) ? [text, text] : [text]))
        }
      }
      const draw = () => this.#pool.splice(dice.below(this.#pool.length), 1)[0]
      const sent = this.#send(partition, Array.from({ length: RECORDS_PER_TICK }, draw))
      this.#sending.set(
        partition,
        sent.then(() => void this.#sending.delete(partition)),
      )
    }, TICK_MS)
  }

  async stop(): Promise<void> {
    clearInterval(this.#timer)
    await Promise.all(this.#sending.values())
  }

  /** Call it after `stop`. Sends the rest, and returns what the topic holds. Throws if that lacks any record. */
  async finish(): Promise<Value[]> {
    await waitFor(FLUSH_TIMEOUT_MS, async () => {
      if (this.#pool.length > 0) await this.#send(0, this.#pool.splice(0))
      return this.#pool.length === 0
    })
    const texts = (await readTopic(this.#servers, this.#topic, 'READ_COMMITTED')).map(({ value }) => value!)
    const found = new Set(texts).size
    if (found > 0 && found === this.#made.size) return texts.map((text) => JSON.parse(text))
    throw new Error(`${this.#made.size} different records were made for ${this.#topic}, and Kafka holds ${found}.`)
  }

  async #send(partition: number, texts: readonly string[]): Promise<void> {
    const records = () => texts.map((text) => ({ value: Buffer.from(text) }))
    await this.#servers.produce(this.#topic, partition, records).catch(() => this.#pool.push(...texts))
  }
}
