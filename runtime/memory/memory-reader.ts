import { MIB } from '../../core/units.ts'
import type { Feed, Reader } from '../transport.ts'
import { offsetOutOfRange, topicRecreated } from '../transport-errors.ts'
import type { MemoryLink } from './memory-link.ts'
import type { MemoryTopics } from './memory-topics.ts'

export class MemoryReader implements Reader {
  readonly #topics: MemoryTopics
  readonly #link: MemoryLink
  /** Each feed with the stable offset it was last told. */
  readonly #feeds = new Map<Feed, number | undefined>()
  readonly wake: () => void

  constructor(topics: MemoryTopics, link: MemoryLink) {
    this.#topics = topics
    this.#link = link
    this.wake = link.whenLive(() => this.#fetchAll())
    topics.onChange.add(this.wake)
    link.onChange.add(() => {
      if (link.state === 'closed') topics.onChange.delete(this.wake)
    })
  }

  add(feed: Feed): void {
    this.#feeds.set(feed, undefined)
    this.wake()
  }

  remove(feed: Feed): void {
    this.#feeds.delete(feed)
  }

  #fetchAll(): void {
    for (const feed of this.#feeds.keys()) {
      const offset = this.#link.state === 'live' ? feed.wanted() : undefined
      if (offset !== undefined) this.#fetch(feed, offset)
    }
  }

  #fetch(feed: Feed, offset: number): void {
    const log = this.#topics.find(feed)
    if (!log || this.#topics.info(feed.topic)?.id !== feed.topicId) {
      this.#fail(feed, topicRecreated(feed))
    } else if (offset < log.start || offset > log.end) {
      this.#fail(feed, offsetOutOfRange(feed, offset, log.start, log.end))
    } else {
      const fetched = log.read(offset, MIB)
      if (fetched.nextOffset === offset && fetched.stableOffset === this.#feeds.get(feed)) return
      this.#feeds.set(feed, fetched.stableOffset)
      feed.deliver(fetched)
      if (fetched.nextOffset < fetched.stableOffset) this.wake()
    }
  }

  #fail(feed: Feed, error: Error): void {
    this.remove(feed)
    feed.fail(error)
  }
}
