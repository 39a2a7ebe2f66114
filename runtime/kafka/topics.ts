import { createPartitionsV3, createTopicsV7, describeConfigsV4 } from '@platformatic/kafka'
import type { Address } from '../../core/address.ts'
import { MIB } from '../../core/units.ts'
import type { TopicInfo } from '../transport.ts'
import type { Answer, Request } from './broker-connection.ts'
import type { Cluster, TopicLayout } from './cluster.ts'
import type { Offsets } from './offsets.ts'
import { refusalError, refusalName, Setback } from './setback.ts'
import { REPLICATION_TIMEOUT_MS, SLOW_REQUEST_TIMEOUT_MS } from './timings.ts'

export type TopicShape = Pick<TopicInfo, 'partitions' | 'replicas' | 'maxBatchBytes'>

const TOPIC_RESOURCE = 2 as const
const NO_LIMIT = String(2n ** 63n - 1n)
const CONFIG_NAMES = [
  'cleanup.policy',
  'compression.type',
  'max.message.bytes',
  'message.timestamp.type',
  'message.timestamp.after.max.ms',
  'message.timestamp.before.max.ms',
  'message.timestamp.difference.max.ms',
  'min.insync.replicas',
  'retention.ms',
  'unclean.leader.election.enable',
] as const

type Configs = Partial<Record<(typeof CONFIG_NAMES)[number], string>>

function timestampLimit(configs: Configs, side: 'after' | 'before'): number {
  if (configs['message.timestamp.type'] === 'LogAppendTime') return Number.POSITIVE_INFINITY
  // Before Kafka 4, the limit for both sides applies to a side that has none of its own.
  const limits = [configs[`message.timestamp.${side}.max.ms`], configs['message.timestamp.difference.max.ms']]
  return limits.map(Number).find(Number.isSafeInteger) ?? Number.POSITIVE_INFINITY
}

function toInfo({ id, leaders, replicas }: TopicLayout, configs: Configs): TopicInfo {
  const retentionMs = Number(configs['retention.ms'])
  return {
    id,
    partitions: leaders.length,
    replicas,
    maxBatchBytes: Number(configs['max.message.bytes'] ?? MIB),
    compacted: configs['cleanup.policy']?.includes('compact') ?? false,
    keepsCompression: (configs['compression.type'] ?? 'producer') === 'producer',
    maxFutureMs: timestampLimit(configs, 'after'),
    maxPastMs: timestampLimit(configs, 'before'),
    retentionMs: retentionMs >= 0 && configs['cleanup.policy']?.includes('delete') ? retentionMs : Infinity,
  }
}

/** Leaves nothing to the cluster's defaults that could drop, refuse or restamp a record. */
function internalConfigs(maxBatchBytes: number): { name: string; value: string }[] {
  const configs = {
    'cleanup.policy': 'delete',
    'compression.type': 'producer',
    'max.message.bytes': maxBatchBytes,
    'message.timestamp.type': 'CreateTime',
    'message.timestamp.after.max.ms': NO_LIMIT,
    'message.timestamp.before.max.ms': NO_LIMIT,
    'retention.bytes': -1,
    'retention.ms': -1,
    // A purge frees disk a whole segment at a time.
    'segment.bytes': Math.max(64 * MIB, maxBatchBytes),
  }
  return Object.entries(configs).map(([name, value]) => ({ name, value: String(value) }))
}

/** Describes, creates and grows topics. */
export class Topics {
  readonly #cluster: Cluster
  readonly #offsets: Offsets

  constructor(cluster: Cluster, offsets: Offsets) {
    this.#cluster = cluster
    this.#offsets = offsets
  }

  describe(names: readonly string[]): Promise<Map<string, TopicInfo>> {
    return this.#cluster.lifetime.persist(async () => {
      const { topics, refusals } = await this.#cluster.view(names)
      for (const [name, refusal] of refusals) throw refusalError(refusal, `describe topic "${name}"`)
      const configs = await this.configsOf([...topics.keys()])
      return new Map(Array.from(topics, ([name, layout]) => [name, toInfo(layout, configs.get(name) ?? {})]))
    })
  }

  async createInternal(name: string, shape: TopicShape): Promise<void> {
    await this.#cluster.lifetime.persist(() => this.#createIfAbsent(name, shape, false))
    await this.#awaitServed(name, 1)
  }

  /** Throws what `createInternal` would, and creates nothing. */
  rehearseCreation(name: string, shape: TopicShape): Promise<void> {
    return this.#cluster.lifetime.persist(() => this.#createIfAbsent(name, shape, true))
  }

  async grow(name: string, count: number): Promise<void> {
    await this.#cluster.lifetime.persist(async () => {
      const { topics, controller } = await this.#cluster.view([name])
      if ((topics.get(name)?.leaders.length ?? 0) >= count) return
      const { body, refusals } = await this.#askSlowly(controller, (to) =>
        createPartitionsV3.api.async(to, [{ name, count, assignments: null }], REPLICATION_TIMEOUT_MS, false),
      )
      if (refusals.length > 0) throw refusalError(refusals[0], `alter topic "${name}"`, body.results[0].errorMessage)
    })
    await this.#awaitServed(name, count)
  }

  #askSlowly<Body>(address: Address, request: Request<Body>): Promise<Answer<Body>> {
    const channel = this.#cluster.newChannel()
    return channel.ask(address, request, SLOW_REQUEST_TIMEOUT_MS).finally(() => channel.hangUp())
  }

  async #awaitServed(name: string, least: number): Promise<void> {
    const length = await this.#cluster.lifetime.persist(async () => {
      const widths = (await this.#cluster.survey([name])).map(({ topics }) => topics.get(name)?.leaders.length ?? 0)
      if (widths.every((width) => width >= least)) return widths[0]
      throw new Setback('refused', `Not every broker knows the partitions of topic "${name}" yet.`)
    })
    const partitions = Array.from({ length }, (_, partition) => ({ topic: name, partition }))
    // Only a leader that serves answers this.
    await this.#offsets.list(partitions, 'latest')
  }

  async #createIfAbsent(
    name: string,
    { partitions, replicas, maxBatchBytes }: TopicShape,
    rehearsal: boolean,
  ): Promise<void> {
    // Asking first lets a user who may not create topics work with one that an operator made.
    const { topics, controller } = await this.#cluster.view([name])
    if (topics.has(name)) return
    const configs = internalConfigs(maxBatchBytes)
    const topic = { name, numPartitions: partitions, replicationFactor: replicas, assignments: [], configs }
    const { body, refusals } = await this.#askSlowly(controller, (to) =>
      createTopicsV7.api.async(to, [topic], REPLICATION_TIMEOUT_MS, rehearsal),
    )
    if (refusals.length === 0 || refusals[0] === 'TOPIC_ALREADY_EXISTS') return
    throw refusalError(refusals[0], `create topic "${name}"`, body.topics[0].errorMessage)
  }

  async configsOf(names: readonly string[]): Promise<Map<string, Configs>> {
    const found = new Map<string, Configs>()
    if (names.length === 0) return found
    const resources = names.map((resourceName) => ({
      resourceType: TOPIC_RESOURCE,
      resourceName,
      configurationKeys: [...CONFIG_NAMES],
    }))
    const { body } = await this.#cluster.anyBroker((address) =>
      this.#cluster.lookups.ask(address, (to) => describeConfigsV4.api.async(to, resources, false, false)),
    )
    for (const { resourceName, errorCode, configs } of body.results) {
      if (errorCode !== 0) throw refusalError(refusalName(errorCode), `describe the configs of topic "${resourceName}"`)
      found.set(resourceName, Object.fromEntries(configs.map(({ name, value }) => [name, value ?? undefined])))
    }
    return found
  }
}
