import { PRIORITIES } from '../../topology/step.ts'
import { inputsOf, type StagePlan } from '../plan.ts'
import { type FeedHost, InputFeed } from './input-feed.ts'
import { type Arrival, canRead, readSlice } from './inputs.ts'
import type { Progress } from './progress.ts'
import { countName, type Tally } from './tally.ts'
import type { Traffic } from './traffic.ts'

export interface IntakeHost extends FeedHost {
  readonly traffic: Traffic
}

/** A task's feeds, which of them it may read, and the slice that it has taken from them. */
export class Intake {
  readonly feeds: readonly InputFeed[]
  /** Taken from the feeds, and not yet processed. */
  unread: Arrival[] = []
  /** Feeds of lower rank are shed. */
  leastRank = 0
  /** Feeds of lower rank give way for now. */
  firstRank = 0
  readonly #host: IntakeHost
  readonly #stagePlan: StagePlan
  /** By rank: the feeds of that rank and above. */
  readonly #feedsFrom: readonly (readonly InputFeed[])[]

  constructor(host: IntakeHost, stagePlan: StagePlan, partition: number, { inputs }: Progress) {
    this.#host = host
    this.#stagePlan = stagePlan
    this.feeds = inputsOf(stagePlan, partition).map(
      (input) => new InputFeed(host, input, partition, inputs[input.topic.name]),
    )
    this.#feedsFrom = PRIORITIES.map((_, rank) => this.feeds.filter(({ input }) => input.rank >= rank))
    for (const feed of this.feeds) {
      feed.siblings = this.feeds
      host.transport.reader.add(feed)
    }
  }

  /** Records that are not shed wait, here or in Kafka. */
  get lagging(): boolean {
    return this.unread.length > 0 || this.#feedsFrom[this.leastRank].some((feed) => feed.buffered || feed.behind)
  }

  /** Of a feed whose good records have all been processed. */
  get error(): Error | undefined {
    return this.unread.length > 0 ? undefined : this.feeds.find(({ error, buffered }) => error && !buffered)?.error
  }

  canRead(rank: number): boolean {
    return canRead(this.#feedsFrom[rank])
  }

  /** Takes the next slice, unless some of the last is left. */
  fill(limit: number, now: number): void {
    if (this.unread.length > 0) return
    this.unread = readSlice(this.#feedsFrom[this.firstRank], limit)
    this.#host.traffic.sample(this.#stagePlan, this.unread, now)
  }

  /** Passes offsets that hold no record. Returns whether any moved. */
  skip(): boolean {
    return this.unread.length === 0 && this.feeds.filter((feed) => feed.skip()).length > 0
  }

  /** Returns the feeds' positions, and counts what they have read since the last cut. */
  cut(tally: Tally): Progress['inputs'] {
    for (const feed of this.feeds) {
      tally.add(countName('read', feed.topic), feed.read)
      tally.add(countName('gaps', feed.topic), feed.gaps)
      feed.read = feed.gaps = 0
    }
    return Object.fromEntries(this.feeds.map(({ topic, topicId, offset }) => [topic, { topicId, offset }]))
  }
}
