import { createTopics } from '../../scripts/services/topics.ts'
import type { Servers } from '../servers.ts'
import { EVENT_TIME_JOBS, type Workload } from '../workloads.ts'
import { produce } from './produce.ts'

/** Preloaded topics, shared by every run that reads the same events. */
export class Backlogs {
  readonly #servers: Servers
  readonly #topics = new Map<string, string>()

  constructor(servers: Servers) {
    this.#servers = servers
  }

  async topicFor(workload: Workload): Promise<string> {
    const { job, orders, keyed, partitions, events } = workload
    const identity = [orders.identity, keyed, partitions, events, EVENT_TIME_JOBS.some((each) => each === job)].join()
    const known = this.#topics.get(identity)
    if (known) return known
    const topic = `backlog-${this.#topics.size}`
    await createTopics(this.#servers.kafka.brokers, { [topic]: partitions })
    await produce(this.#servers.broker, topic, workload, 0, events)
    this.#topics.set(identity, topic)
    return topic
  }
}
