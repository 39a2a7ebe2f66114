import { expect } from 'vitest'
import type { TopicInfo, TopicPartition, Transport } from '../../runtime/transport.ts'
import { uniqueName } from './services.ts'
import { RecordingMember } from './transport-probes.ts'

export type TopicRules = Partial<Pick<TopicInfo, 'maxBatchBytes' | 'compacted' | 'maxFutureMs' | 'maxPastMs'>>

/** A cluster, as one test sees it. */
export interface TransportWorld {
  /** The transport is closed when the test ends. */
  connect(): Transport
  createTopic(name: string, partitions: number, rules?: TopicRules): Promise<void>
  deleteTopic(name: string): Promise<void>
  /** Lets time pass until `check` stops throwing. */
  until(check: () => unknown): Promise<void>
}

interface Scene extends TransportWorld {
  readonly transport: Transport
  readonly topic: string
  readonly group: string
  readonly p0: TopicPartition
  readonly p1: TopicPartition
  /** Starts a member on a transport of its own, unless one is given. */
  enrol(name: string, sessionTimeoutMs?: number, transport?: Transport): RecordingMember
  /** Lets time pass until `work` settles. */
  outcome<T>(work: Promise<T>): Promise<T>
}

export function failure(type: new (code: string, message: string) => Error, code: string): unknown {
  return expect.objectContaining({ name: type.name, code })
}

export function scenesOf(createWorld: () => TransportWorld) {
  async function scene(rules?: TopicRules): Promise<Scene> {
    const world = createWorld()
    const topic = uniqueName('contract')
    const group = uniqueName('group')
    await world.createTopic(topic, 2, rules)
    const [p0, p1] = [0, 1].map((partition) => ({ topic, partition }))
    async function outcome<T>(work: Promise<T>): Promise<T> {
      let settled = false
      void Promise.allSettled([work]).then(() => {
        settled = true
      })
      await world.until(() => expect(settled).toBe(true))
      return work
    }
    const enrol: Scene['enrol'] = (name, sessionTimeoutMs, transport = world.connect()) =>
      new RecordingMember(transport, group, name, [p0, p1], sessionTimeoutMs)
    return { ...world, transport: world.connect(), topic, group, p0, p1, enrol, outcome }
  }

  async function sceneWithMember(): Promise<Scene & { first: RecordingMember }> {
    const made = await scene()
    const first = made.enrol('a')
    await made.until(() => expect(first.owned).toEqual([0, 1]))
    return { ...made, first }
  }

  return { scene, sceneWithMember }
}
