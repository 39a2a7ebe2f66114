import { ConfigError, StopError } from '../../core/errors.ts'
import { toId } from '../../core/key.ts'
import { rowToJson } from '../../core/table-row.ts'
import type { DeadLetter } from '../../state/dead-letter.ts'
import type { KeyCheckStep, SourceStep } from '../../topology/step.ts'
import type { Topology } from '../../topology/topology.ts'
import { MemoryApp } from '../driver/memory-app.ts'
import { prepareRecord, prepareSink } from '../prepare-serdes.ts'
import type { OutgoingRecord, RawRecord } from '../record-batch.ts'
import { catalogOf } from '../setup/make-plan.ts'
import { totalsOf } from '../task/tally.ts'
import { fieldsOf } from './line-fields.ts'
import { encodeKey, encodeLine, formsOf } from './line-forms.ts'
import { outputLine } from './output-line.ts'
import { OutputOrder } from './output-order.ts'
import { skipRepartitions } from './skip-repartitions.ts'

/** Carries a record's line number into its dead letter. */
export const LINE_HEADER = 'line'
/** Marks a line that cannot be a record. It goes in as JSON, and is dead-lettered with the reason. */
const REFUSED = -1
/** Lines are processed, and memory is freed, at least this often. */
const FLUSH_EVERY = 2000
/** A punctuator that always sets its deadline again would keep the clock running for ever. */
const MAX_RUN_ON_STOPS = 100_000
const SHOWN_DEAD_LETTERS = 3

export interface ReplayOptions {
  /** The field that moves the clock. Without it, every line arrives at the same instant. */
  readonly time?: string
  /** The field that holds the record's key. */
  readonly key?: string
  /** Needed if the topology reads more than one. */
  readonly topic?: string
}

export interface Line {
  /** For a topic's record, words that say where it is. */
  readonly number: number | string
  readonly bytes: Buffer
  /** If it came from a topic. */
  readonly record?: RawRecord
}

export interface ReplaySummary {
  readonly read: number
  readonly written: Record<string, number>
  readonly dropped: Record<string, number>
  readonly deadLettered: Record<string, number>
  /** Behind a dead letter of their key. */
  readonly parked: Record<string, number>
  readonly firstDeadLetters: readonly DeadLetter[]
  /** Deadlines were still being set when the clock was stopped. */
  readonly unfinished: boolean
  /** Windows or joins keep state that only later records would close. */
  readonly awaitsEventTime: boolean
}

/** Runs lines through a topology on a virtual clock, and yields its output as JSON lines. */
export class Replay {
  readonly #topology: Topology
  readonly #options: ReplayOptions
  readonly #source: SourceStep
  #app: MemoryApp | undefined
  /** Lines before the first readable time wait for the clock to be set. */
  #early: OutgoingRecord[] = []
  readonly #output = new OutputOrder()
  #read = 0
  #unfinished = false

  constructor(topology: Topology, options: ReplayOptions) {
    this.#topology = skipRepartitions(topology)
    this.#options = options
    this.#source = sourceOf(topology, options.topic)
  }

  async *run(lines: AsyncIterable<Line>): AsyncGenerator<string> {
    await prepareSink(this.#source.topic, true)
    try {
      for await (const line of lines) {
        await this.#take(line)
        if (++this.#read % FLUSH_EVERY !== 0) continue
        yield await this.#flush()
        this.#checkReading()
      }
      const app = this.#app ?? (await this.#start(0))
      await app.advanceTo(app.clock.now())
      this.#checkReading()
      for (let stops = 0; app.firstDeadline < Infinity && stops < MAX_RUN_ON_STOPS + 2 * this.#read; stops++) {
        await app.advanceTo(Math.max(app.firstDeadline, Math.floor(app.clock.now())) + 1)
        if (this.#output.waiting >= FLUSH_EVERY) yield await this.#flush()
      }
      this.#unfinished = app.firstDeadline < Infinity
    } finally {
      yield await this.#flush()
    }
    for (const table of catalogOf(this.#topology).tables) {
      for (const row of this.#app?.readTable(table) ?? [])
        yield `{"table":"${table.fullName}","row":${rowToJson(table, row)}}\n`
    }
  }

  async summary(): Promise<ReplaySummary> {
    const { tally, backend, host, instance } = this.#app as MemoryApp
    const internal = [...host.plan.stages.values()].flatMap(({ inputs }) => inputs.filter(({ step }) => step.internal))
    const written = totalsOf(tally.counts, 'written')
    for (const { topic } of internal) delete written[topic.name]
    return {
      read: this.#read,
      written,
      dropped: totalsOf(tally.counts, 'dropped'),
      deadLettered: totalsOf(tally.counts, 'dead-lettered'),
      parked: totalsOf(tally.counts, 'parked'),
      firstDeadLetters: await backend.deadLetters.read({ states: ['open'] }, 0, SHOWN_DEAD_LETTERS),
      unfinished: this.#unfinished,
      awaitsEventTime: instance?.seats.working.some(({ task }) => task.schedule.awaitsEventTime) ?? false,
    }
  }

  async #take({ number, bytes, record: raw }: Line): Promise<void> {
    const { topic } = this.#source
    if (raw) await prepareRecord(topic, raw)
    const { value, json } = formsOf(topic.value, bytes, raw !== undefined)
    const { key, time = raw ? Math.max(0, raw.timestamp) : (this.#app?.clock.now() ?? Date.now()) } = fieldsOf(
      json,
      this.#options,
    )
    const keyBytes = raw && this.#options.key === undefined ? raw.key : this.#keyOf(key, value ?? json)
    const timestamp = typeof time === 'number' && value && keyBytes !== undefined ? Math.floor(time) : REFUSED
    const record = {
      key: keyBytes ?? null,
      value: raw?.value === null ? null : value && timestamp !== REFUSED ? value : json,
      timestamp,
      headers: [[LINE_HEADER, String(number)] as const, ...(raw?.headers ?? [])],
    }
    if (!this.#app && timestamp === REFUSED) return void this.#early.push(record)
    const app = this.#app ?? (await this.#start(timestamp))
    if (timestamp > app.clock.now()) await app.advanceTo(timestamp)
    app.append(this.#source.name, 0, record)
  }

  /** Where `groupByKey` says which key a value must have, the line gets that key. Undefined if the serde refuses `given`. */
  #keyOf(given: string | null, value: Buffer): Buffer | null | undefined {
    const { topic, next } = this.#source
    const keyOf = next.map(({ step }) => step).find((step): step is KeyCheckStep => step.role === 'key-check')?.keyOf
    try {
      const key = this.#options.key === undefined && keyOf ? toId(keyOf(topic.value.decode(value), null)) : given
      return encodeKey(topic.key, key)
    } catch {
      // The task meets the same fault, and dead-letters the line.
      return given === null ? null : undefined
    }
  }

  async #start(now: number): Promise<MemoryApp> {
    const { stages, name: seed } = this.#topology
    const sinks = new Map(stages.flatMap(({ sinks }) => sinks).map(({ topic }) => [topic.name, topic]))
    const app = new MemoryApp(this.#topology, {
      now,
      seed,
      partitions: () => 1,
      tuning: { eager: false, checkpointDelayMs: Infinity },
      onRecord: (topic, _, record) => this.#output.committed(topic, `${outputLine(topic, sinks.get(topic), record)}\n`),
      onOutput: (topic) => this.#output.emitted(topic),
      screen: ({ timestamp, value }: RawRecord) => {
        if (timestamp !== REFUSED) return
        const line = value ?? Buffer.alloc(0)
        const { key, time } = fieldsOf(line, this.#options)
        if (time instanceof Error) throw time
        encodeLine(this.#source.topic.value, line)
        encodeKey(this.#source.topic.key, key)
      },
    })
    this.#app = app
    await app.start()
    for (const record of this.#early.splice(0)) app.append(this.#source.name, 0, record)
    return app
  }

  /** Nobody can redrive the letter that a task stops for. */
  #checkReading(): void {
    if (!this.#app?.instance?.seats.working.some(({ task }) => task.holds.full)) return
    throw new StopError('STOPPED_ON_ERROR', 'Dead letters have stopped the topology, as its "onError" asks.')
  }

  async #flush(): Promise<string> {
    await this.#app?.checkpoint()
    await this.#app?.trim()
    return this.#output.take()
  }
}

export function sourceOf({ stages }: Topology, name: string | undefined): SourceStep {
  const sources = stages.flatMap((stage) => stage.sources).filter(({ internal }) => !internal)
  const matching = sources.filter((source) => name === undefined || source.name === name)
  if (matching.length === 1) return matching[0]
  const names = sources.map((source) => source.name).join(', ')
  throw new ConfigError('BAD_OPTION', `Say with --topic which topic the file stands for. The topology reads: ${names}.`)
}
