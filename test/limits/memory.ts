import { setTimeout as sleep } from 'node:timers/promises'
import { peakResidentMib } from '../../bench/measure/usage.ts'
import type { Servers } from '../../bench/servers.ts'
import type { Figure } from './figure.ts'
import { type Instance, Job, NO_DEADLINES, type Variables } from './job.ts'
import type { OrderTopic } from './orders.ts'

export interface Profile {
  readonly name: string
  readonly env: Variables
  readonly limitMib: number
}

/** The kernel's own high-water mark, so no spike falls between samples. */
function peak(what: string, { name, limitMib }: Profile, { pid }: Instance): Figure {
  return { what: `peak memory ${what}, ${name} settings`, value: peakResidentMib([pid]), limit: limitMib, unit: 'MiB' }
}

/** One profile at a time: an instance that shares the CPU gathers less work for each checkpoint. */
export async function* backlog(
  servers: Servers,
  profiles: readonly Profile[],
  input: OrderTopic,
): AsyncGenerator<Figure> {
  for (const profile of profiles) {
    const job = new Job(servers, input, profile.env)
    try {
      const instance = await job.start()
      await job.reach(input.records)
      yield peak(`with a backlog of ${input.records} records`, profile, instance)
    } finally {
      await job.close()
    }
  }
}

/** Each record of `input` must be for another warehouse. */
export async function* openBatches(
  servers: Servers,
  profiles: readonly Profile[],
  input: OrderTopic,
): AsyncGenerator<Figure> {
  for (const profile of profiles) {
    const job = new Job(servers, input, { ...profile.env, ...NO_DEADLINES })
    try {
      const instance = await job.start()
      await job.reach(input.records)
      await job.checkOpenBatches(input.records)
      yield peak(`with ${input.records} open batches`, profile, instance)
    } finally {
      await job.close()
    }
  }
}

/**
 * Kafka is killed early in the backlog, and every open batch comes due while it is away. The peak includes the recovery.
 * The profiles share one outage, in which there is no CPU to compete for. It breaks the Kafka connections of `servers`.
 */
export async function* outage(
  servers: Servers,
  profiles: readonly Profile[],
  input: OrderTopic,
  outageMs: number,
): AsyncGenerator<Figure> {
  const [broker] = servers.kafka.nodes
  const stretch = Math.ceil(input.records / 20)
  const dueIn = `${Math.ceil(outageMs / 3)}ms`
  const jobs = profiles.map(
    ({ env }) => new Job(servers, input, { ...env, WAREHOUSE_IDLE: dueIn, WAREHOUSE_MAX_WAIT: dueIn }),
  )
  try {
    const instances = await Promise.all(jobs.map((job) => job.start()))
    await Promise.all(jobs.map((job) => job.reach(stretch)))
    await broker.kill()
    await sleep(outageMs)
    const stoppedAt = await Promise.all(jobs.map((job) => job.processed()))
    if (stoppedAt.includes(input.records)) throw new Error('No backlog was left for the outage. Raise --scale.')
    await broker.restart()
    await Promise.all(jobs.map((job, at) => job.reach(Math.min(stoppedAt[at] + 2 * stretch, input.records))))
    yield* profiles.map((profile, at) => peak(`through a Kafka outage of ${outageMs / 1000} s`, profile, instances[at]))
  } finally {
    await Promise.all(jobs.map((job) => job.close()))
  }
}
