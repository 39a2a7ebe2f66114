import { z } from 'zod'
import { type Bytes, toBuffer } from '../../core/bytes.ts'
import { ConfigError } from '../../core/errors.ts'
import { type Headers, NO_HEADERS } from '../../core/headers.ts'
import { checkOptions } from '../../core/options.ts'
import { partitionOf } from '../../core/partitioner.ts'
import type { Deletion, SqlTable } from '../../core/sql-table.ts'
import { fieldsOf } from '../../core/table-row.ts'
import { LATEST_MS } from '../../core/time.ts'
import type { Topic } from '../../core/topic.ts'
import { type Duration, durationOption, toMs } from '../../core/units.ts'
import type { StreamRecord } from '../../processors/processor.ts'
import type { DeadLetter } from '../../state/dead-letter.ts'
import { isTopology, type Topology } from '../../topology/topology.ts'
import { type Admin, createAdmin } from '../admin/admin.ts'
import { adminHostOf } from '../admin/admin-host.ts'
import { rewind } from '../admin/rewind.ts'
import type { Rewind, RewindOptions } from '../admin/rewind-plan.ts'
import { pollCommands, shareTraffic } from '../instance/chores.ts'
import type { Phase } from '../instance/observer.ts'
import { sendReport } from '../instance/report.ts'
import { prepareRecord, prepareSink } from '../prepare-serdes.ts'
import type { RawRecord } from '../record-batch.ts'
import { userTopics } from '../setup/make-plan.ts'
import { valueBytes } from '../task/emit.ts'
import { totalsOf } from '../task/tally.ts'
import { MemoryApp, writtenTopics } from './memory-app.ts'

/** Each point of a checkpoint, and the phase that has just finished there. */
const CRASH_POINTS = {
  'before-mysql': 'encode',
  'before-kafka': 'mysql',
  'before-kafka-commit': 'produce',
  'after-kafka': 'commit',
} as const satisfies Record<string, Phase>

export type CrashPoint = keyof typeof CRASH_POINTS

export interface DriverOptions {
  /** The clock's start. 2030-01-01T00:00:00Z by default. */
  readonly now?: number | Date
  /** Of every topic, or by topic name. 3 by default. */
  readonly partitions?: number | Readonly<Record<string, number>>
  /**
   * How much real time the driver gives a `mapAsync` call to settle, `200ms` by default. One that takes longer stays in
   * flight, and times out on the driver's clock.
   */
  readonly callWait?: Duration
}

export interface DriverSendOptions {
  readonly key?: string | null
  /** The clock's time by default. */
  readonly timestamp?: number
  readonly headers?: Headers
  /** By default where the topic's partitioner puts the key; records without one take turns. */
  readonly partition?: number
}

export interface CrashOptions {
  /** Crashes when a checkpoint next reaches this point, instead of now. */
  readonly at?: CrashPoint
  /** Lets this many checkpoints pass the point first. */
  readonly skip?: number
  /** Stays down until the clock has been advanced by this much. Otherwise it restarts at once. */
  readonly downFor?: Duration
}

export interface OutputRecord<V> extends StreamRecord<V, string | null> {
  readonly partition: number
}

/** Each call resolves once all that it caused has been processed and published. A stopped task makes it reject. */
export interface TestDriver extends AsyncDisposable {
  readonly now: number
  send<V>(topic: Topic<V>, value: NoInfer<V>, options?: DriverSendOptions): Promise<void>
  /** Null is a tombstone. */
  sendBytes<V>(topic: Topic<V>, value: Bytes | null, options?: DriverSendOptions): Promise<void>
  /** Stops at each deadline on the way. A deadline fires once more than its time has passed. */
  advance(by: Duration): Promise<void>
  /** Loses all that is in memory, then takes the tasks over as a new instance would. */
  crash(options?: CrashOptions): Promise<void>
  /** The values committed to the topic since the last `read` or `readRecords` of it. */
  read<V>(topic: Topic<V>): V[]
  readRecords<V>(topic: Topic<V>): OutputRecord<V>[]
  /** In the order of their keys as text. A value that a column's declared type cannot hold is refused, as MySQL would. */
  rows<In>(table: SqlTable<In>): Promise<Exclude<In, Deletion>[]>
  /** Stops the app, rewinds it and starts it again. */
  rewind(options: RewindOptions): Promise<Rewind>
  /** Those that are unresolved, oldest first. */
  deadLetters(): Promise<DeadLetter[]>
  /** The number of records dropped so far, by reason. */
  dropped(): Record<string, number>
  readonly admin: Admin
}

const DEFAULT_PARTITIONS = 3
const count = z.int().min(1).max(1000)
const isStart = (now: unknown): boolean =>
  (now instanceof Date || Number.isInteger(now)) && Number(now) >= 0 && Number(now) < LATEST_MS
const driverOptions = z.strictObject({
  topology: z.custom(isTopology, 'must come from topology()'),
  now: z
    .custom<number | Date>(isStart, 'must be a Date or whole milliseconds, from 1970 to 2199')
    .transform(Number)
    .default(Date.UTC(2030, 0)),
  partitions: z.union([count, z.record(z.string(), count)]).default(DEFAULT_PARTITIONS),
  callWait: durationOption.prefault('200ms'),
})
const crashOptions = z.strictObject({
  at: z.enum(Object.keys(CRASH_POINTS) as CrashPoint[]).optional(),
  skip: z.int().min(0).default(0),
  downFor: durationOption.default(0),
})

/** Runs the real tasks and checkpoints in memory, on a clock that only the test moves. */
export async function testDriver(topology: Topology, options: DriverOptions = {}): Promise<TestDriver> {
  const { now, partitions, callWait } = checkOptions('testDriver()', driverOptions, { ...options, topology })
  const known = [...userTopics(topology)]
  const stray = Object.keys(partitions).find((name) => !known.includes(name))
  if (stray !== undefined) {
    throw new ConfigError(
      'NOT_IN_TOPOLOGY',
      `"partitions" names topic "${stray}". The topology has: ${known.join(', ')}.`,
    )
  }
  const driver = new Driver(topology, now, callWait, (topic) =>
    typeof partitions === 'number' ? partitions : (partitions[topic] ?? DEFAULT_PARTITIONS),
  )
  await driver.runTo(now)
  return driver
}

class Driver implements TestDriver {
  readonly admin = createAdmin(() => ({
    ...adminHostOf(this.#app.outside),
    awaitCommands: () => this.#deliverCommands(),
    awaitReports: async () => {
      const { instance } = this.#app
      if (instance) await Promise.all([shareTraffic(instance), sendReport(instance)])
    },
  }))
  readonly #topology: Topology
  readonly #app: MemoryApp
  readonly #partitions: (topic: string) => number
  readonly #outputs: Map<string, (RawRecord & { partition: number })[]>
  #armed: z.output<typeof crashOptions> | undefined
  #turn = 0
  #restartAt = 0

  constructor(topology: Topology, now: number, callWaitMs: number, partitions: (topic: string) => number) {
    this.#topology = topology
    this.#partitions = partitions
    this.#outputs = new Map(writtenTopics(topology).map((topic) => [topic, []]))
    this.#app = new MemoryApp(topology, {
      now,
      partitions,
      callWaitMs,
      seed: topology.name,
      onRecord: (topic, partition, record) => this.#outputs.get(topic)?.push({ ...record, partition }),
      onPhase: (phase) => this.#reach(phase),
    })
  }

  get now(): number {
    return Math.floor(this.#app.clock.now())
  }

  async send<V>(topic: Topic<V>, value: V, options?: DriverSendOptions): Promise<void> {
    await prepareSink(topic, true)
    return this.sendBytes(topic, valueBytes(topic, value), options)
  }

  async sendBytes<V>(topic: Topic<V>, value: Bytes | null, options: DriverSendOptions = {}): Promise<void> {
    const { name, partitioner = 'java' } = topic
    if (!this.#topology.stages.some(({ sources }) => sources.some((step) => !step.internal && step.name === name))) {
      throw new ConfigError('NOT_IN_TOPOLOGY', `The topology does not read topic "${name}".`)
    }
    const { timestamp = this.now, headers = NO_HEADERS } = options
    await prepareSink(topic, true)
    const key = options.key == null ? null : toBuffer(topic.key.encode(options.key))
    const partitions = this.#partitions(name)
    const partition = options.partition ?? (key ? partitionOf(partitioner, key, partitions) : this.#turn++ % partitions)
    const shape = z.object({ partition: z.int().min(0).lt(partitions), timestamp: z.int() })
    checkOptions('send()', shape, { partition, timestamp })
    await prepareRecord(topic, { key, value: value === null ? null : toBuffer(value) })
    this.#app.append(name, partition, { key, value, timestamp, headers })
    await this.runTo(this.now)
  }

  async advance(by: Duration): Promise<void> {
    const end = this.now + toMs(by)
    if (!this.#app.instance && this.#restartAt <= end) {
      // A flush may have been asked for during the outage.
      await this.runTo(this.#restartAt)
      await this.#deliverCommands()
    }
    await this.runTo(end)
  }

  async crash(options: CrashOptions = {}): Promise<void> {
    const checked = checkOptions('crash()', crashOptions, options)
    if (checked.at) this.#armed = checked
    else this.#crash(checked.downFor)
    await this.runTo(this.now)
  }

  read<V>(topic: Topic<V>): V[] {
    return this.readRecords(topic).map(({ value }) => value)
  }

  readRecords<V>(topic: Topic<V>): OutputRecord<V>[] {
    const records = this.#outputs.get(topic.name)?.splice(0)
    if (!records) throw new ConfigError('NOT_IN_TOPOLOGY', `The topology does not write topic "${topic.name}".`)
    return records.map(({ key, value, timestamp, headers, partition }) => ({
      key: key && topic.key.decode(key),
      value: (value && topic.value.decode(value)) as V,
      timestamp,
      headers,
      partition,
    }))
  }

  async deadLetters(): Promise<DeadLetter[]> {
    return Array.fromAsync(this.admin.deadLetters())
  }

  async rows<In>(table: SqlTable<In>): Promise<Exclude<In, Deletion>[]> {
    if (!this.#topology.stages.some(({ tables }) => tables.some((step) => step.table.fullName === table.fullName))) {
      throw new ConfigError('NOT_IN_TOPOLOGY', `The topology does not write table "${table.fullName}".`)
    }
    return this.#app.readTable(table).map((row) => fieldsOf(table, row) as Exclude<In, Deletion>)
  }

  async rewind(options: RewindOptions): Promise<Rewind> {
    const app = this.#app
    const wasRunning = app.instance !== undefined
    app.crash()
    await app.clock.settle()
    try {
      return await rewind(adminHostOf(app.outside), options)
    } finally {
      if (wasRunning) await app.start()
      await this.runTo(this.now)
    }
  }

  dropped(): Record<string, number> {
    return totalsOf(this.#app.tally.counts, 'dropped')
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#app.crash()
  }

  async runTo(time: number): Promise<void> {
    if (!this.#app.host) await this.#app.start()
    await this.#app.advanceTo(time)
  }

  #reach(phase: Phase): void {
    const armed = this.#armed
    if (!armed?.at || CRASH_POINTS[armed.at] !== phase || armed.skip-- > 0) return
    this.#armed = undefined
    this.#crash(armed.downFor)
    throw new Error('Crashed on purpose.')
  }

  #crash(downForMs: number): void {
    const app = this.#app
    if (!app.instance) return
    app.crash()
    this.#restartAt = app.clock.now() + downForMs
    app.clock.at(this.#restartAt, () => void app.start())
  }

  async #deliverCommands(): Promise<void> {
    for (let { instance } = this.#app, again = true; instance && again; { instance } = this.#app) {
      const hadLetters = await pollCommands(instance)
      await this.runTo(this.now)
      // A crash on the way leaves the command to the next instance.
      again = hadLetters || instance !== this.#app.instance
    }
  }
}
