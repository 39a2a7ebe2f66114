import { silentLogger } from '../../core/logger.ts'
import type { SqlTable } from '../../core/sql-table.ts'
import type { TableRow } from '../../core/table-row.ts'
import { VirtualClock } from '../../core/virtual-clock.ts'
import { MemoryBackend } from '../../state/memory/memory-backend.ts'
import type { Topology } from '../../topology/topology.ts'
import { DEFAULT_TUNING, type Host, type Tuning } from '../instance/host.ts'
import { Instance } from '../instance/instance.ts'
import type { Observer, Phase } from '../instance/observer.ts'
import { MemoryCluster } from '../memory/memory-cluster.ts'
import { BatchReader, BatchWriter, type OutgoingRecord, type RawRecord, sizeAlone } from '../record-batch.ts'
import { makePlan, userTopics } from '../setup/make-plan.ts'
import { Tally } from '../task/tally.ts'
import { RealCalls } from './real-calls.ts'
import { seededIds } from './seeded-ids.ts'

export interface MemoryAppOptions {
  readonly now: number
  /** By topic. */
  partitions(topic: string): number
  readonly seed: string
  /** Sees each committed record of a topic that users own, in order of commit. */
  onRecord(topic: string, partition: number, record: RawRecord): void
  /** May throw, to fail the checkpoint at that point. */
  onPhase?(phase: Phase): void
  /** The most real time that the clock stands still for one call. By default, its dependency's timeout. */
  readonly callWaitMs?: number
  readonly tuning?: Partial<Tuning>
  readonly screen?: Host['screen']
  readonly onOutput?: Host['onOutput']
}

/** The real instance, on a memory backend, a memory cluster and a virtual clock. */
export class MemoryApp {
  readonly clock: VirtualClock
  readonly backend: MemoryBackend
  /** All that has been checkpointed. Measurements are left out. */
  readonly tally = new Tally()
  /** Undefined while it is down. */
  instance: Instance | undefined
  host!: Host
  readonly #topology: Topology
  readonly #options: MemoryAppOptions
  readonly #cluster: MemoryCluster
  readonly #calls = new RealCalls()
  readonly #newId: () => string
  readonly #readFrom = new Map<string, number[]>()

  constructor(topology: Topology, options: MemoryAppOptions) {
    this.#topology = topology
    this.#options = options
    this.#newId = seededIds(options.seed)
    this.clock = new VirtualClock(options.now, () => this.#calls.rest())
    this.backend = new MemoryBackend(this.clock)
    this.#cluster = new MemoryCluster(this.clock)
    for (const topic of userTopics(topology)) this.#cluster.createTopic(topic, options.partitions(topic))
    for (const topic of writtenTopics(topology)) this.#readFrom.set(topic, [])
    this.#cluster.onCommitted((topic, partition) => this.#collect(topic, partition))
  }

  async start(): Promise<void> {
    const { clock, backend, tally } = this
    const { screen, onOutput, onPhase, callWaitMs } = this.#options
    const transport = this.#cluster.connect()
    const shared = { backend, transport, logger: silentLogger }
    const plan = await makePlan(
      { ...shared, start: 'earliest', acceptChange: undefined },
      this.#topology,
      this.#topology.name,
    )
    const observer: Observer = {
      counted: ({ counts }) => {
        for (const [name, count] of counts) tally.add(name, count)
      },
      finished: (phase) => onPhase?.(phase),
      called: () => {},
      rebalanced: () => {},
      failed: () => {},
    }
    const tuning = { ...DEFAULT_TUNING, clearMs: Infinity, probeMs: 0, ...this.#options.tuning }
    const onCall: Host['onCall'] = (settled, timeoutMs) => this.#calls.add(settled, callWaitMs ?? timeoutMs)
    this.host = {
      ...shared,
      plan,
      clock,
      observer,
      tuning,
      offline: true,
      screen,
      onOutput,
      onCall,
      newId: this.#newId,
    }
    this.instance = new Instance(this.host)
  }

  /** The host as an operator's process would have it, which outlives a crash. */
  get outside(): Host {
    return { ...this.host, transport: this.#cluster.connect() }
  }

  /** As of now, in the order of their ids. */
  readTable(table: SqlTable): TableRow[] {
    this.backend.tables.removeExpired(table, this.clock.now())
    return this.backend.tables.read(table).sort((a, b) => (a.id < b.id ? -1 : 1))
  }

  /** Leaves the group too, as if the session had run out, so that no time need pass. */
  crash(): void {
    const { instance } = this
    this.instance = undefined
    instance?.kill()
    void instance?.leave()
    void instance?.host.transport.close()
  }

  append(topic: string, partition: number, record: OutgoingRecord): void {
    const writer = new BatchWriter(sizeAlone(record))
    writer.append(record)
    this.#cluster.append(topic, partition, writer.finish())
  }

  /** Throws what has stopped a task, since nobody is there to read a log. */
  async advanceTo(time: number): Promise<void> {
    await this.clock.advanceTo(time)
    for (const { stop, task } of this.instance?.seats.all ?? []) {
      const error = stop ?? task?.stop
      if (error) throw error
    }
  }

  /** Processes what has been appended, and checkpoints all work, even if the instance is not eager. */
  async checkpoint(): Promise<void> {
    const { tuning } = this.host
    const { eager } = tuning
    await this.clock.settle()
    tuning.eager = true
    this.instance?.wake()
    await this.clock.settle()
    tuning.eager = eager
  }

  /** The earliest deadline of any key. While records wait in a queue, it is the clock's next alarm at the latest. */
  get firstDeadline(): number {
    const tasks = (this.instance?.seats.working ?? []).map(({ task }) => task)
    const queued = tasks.some(({ state }) => state.queues.values().some(({ first }) => first))
    return Math.min(queued ? this.clock.nextAlarm : Infinity, ...tasks.map(({ schedule }) => schedule.firstDeadline))
  }

  /** Frees the records that have been read, and state past its retention. */
  async trim(): Promise<void> {
    for (const { id, inputs } of this.instance?.seats.working ?? []) {
      for (const [topic, { offset }] of Object.entries(inputs)) this.#cluster.purge(topic, id.partition, offset)
    }
    for (const [topic, offsets] of this.#readFrom) {
      if (this.#topology.stages.some(({ sources }) => sources.some(({ name }) => name === topic))) continue
      offsets.forEach((offset, partition) => void this.#cluster.purge(topic, partition, offset))
    }
    await this.backend.prune(Math.floor(this.clock.now()))
  }

  #collect(topic: string, partition: number): void {
    const offsets = this.#readFrom.get(topic)
    if (!offsets) return
    const { batches, nextOffset } = this.#cluster.read(topic, partition, offsets[partition] ?? 0)
    offsets[partition] = nextOffset
    for (const batch of batches) {
      const reader = new BatchReader(batch)
      for (let record = reader.next(); record; record = reader.next()) this.#options.onRecord(topic, partition, record)
    }
  }
}

export function writtenTopics({ stages, deadLetterTopic }: Topology): string[] {
  const sinks = stages.flatMap(({ sinks }) => sinks).filter(({ internal }) => !internal)
  return [...sinks.map(({ topic }) => topic.name), ...(deadLetterTopic ? [deadLetterTopic] : [])]
}
