import { NO_HEADERS } from '../../core/headers.ts'
import { toId } from '../../core/key.ts'
import type { Spreader } from '../../core/spreader.ts'
import { decodeValue } from '../../core/stored-value.ts'
import type { Topic } from '../../core/topic.ts'
import { type AnyRecord, synchronous } from '../../processors/operator.ts'
import type { Order } from '../../state/backend.ts'
import type { DeadLetter } from '../../state/dead-letter.ts'
import type { DeadlineCache } from '../../state/deadline-cache.ts'
import type { TaskState } from '../../state/task-state.ts'
import { deadlinesName, MAIN_OUTLET, type ProcessorStep, reachableFrom, type Step } from '../../topology/step.ts'
import { place } from '../placement.ts'
import { type Destination, isMixed, type Plan, type StagePlan } from '../plan.ts'
import type { RawRecord } from '../record-batch.ts'
import { decode } from './decode.ts'
import { marked, unmarked } from './delay-mark.ts'
import { toEmit } from './emit.ts'
import { rowEmitter } from './emit-row.ts'
import { EventTimer } from './event-timer.ts'
import type { Holds } from './holds.ts'
import type { Arrival } from './inputs.ts'
import { keyCheck, type Votes } from './key-check.ts'
import { ProcessorCalls } from './processor-calls.ts'
import { enqueuer } from './queues/enqueue.ts'
import { decodeLetter, noLongerThere, refire } from './reopen-letter.ts'
import { StepCounts } from './step-counts.ts'
import { type Receive, StepFlow } from './step-flow.ts'
import { type CountKind, countName } from './tally.ts'
import type { Traffic } from './traffic.ts'
import { punctuationUnit, type Release, type Scope, Unit } from './unit.ts'

export interface WiringHost {
  readonly plan: Plan
  readonly traffic: Traffic
  newId(): string
  /** Sees each record of a user's topic first, and may throw to have it dead-lettered. */
  screen?(raw: RawRecord): void
  /** Hears of each output as it joins the next checkpoint. */
  onOutput?(topic: string): void
}

/** A stage's steps, joined up for one task. Steps without state run at once; processors become calls. */
export class Wiring implements Scope {
  unit!: Unit
  /** The time of the work in progress. */
  now = 0
  readonly partition: number
  readonly votes: Votes = { java: 0, librdkafka: 0 }
  /** By step. */
  readonly processors = new Map<string, ProcessorCalls>()
  readonly counts: StepCounts
  readonly #host: WiringHost
  readonly #stagePlan: StagePlan
  readonly #state: TaskState
  readonly #holds: Holds
  /** By step name. */
  readonly #flows = new Map<string, StepFlow>()
  readonly #receivers = new Map<Step, Receive>()

  constructor(host: WiringHost, stagePlan: StagePlan, partition: number, state: TaskState, holds: Holds) {
    this.#holds = holds
    this.#host = host
    this.#stagePlan = stagePlan
    this.partition = partition
    this.#state = state
    this.counts = new StepCounts(stagePlan.stage)
    for (const step of stagePlan.stage.steps.toReversed()) {
      const targets = step.next.map((edge) => ({
        outlet: edge.outlet,
        name: edge.step.name,
        receive: this.#receivers.get(edge.step) as Receive,
      }))
      const flow = new StepFlow(this, step, targets, this.counts)
      this.#flows.set(step.name, flow)
      this.#receivers.set(step, this.#receiver(step, flow))
    }
  }

  /** Takes a record as far as the first processors. */
  begin(arrival: Arrival): Unit {
    const { step } = arrival.feed.input
    const unit = this.#open(arrival, step.name)
    try {
      if (!step.internal) this.#host.screen?.(arrival.raw)
      // A record that yields no event time must not move stream time by Kafka's.
      if (step.timestamp) unit.eventTime = -1
      const record = decode(step, arrival.raw, this.now, this.#stagePlan.placement.serde)
      if (step.timestamp) unit.eventTime = record.timestamp
      this.#receivers.get(step)?.(step.internal ? this.#unmarked(record) : record)
    } catch (error) {
      unit.fail(error)
    }
    unit.countsTo = this.counts.length
    return unit
  }

  beginRelease(release: Release): Unit {
    const { step, key, make, from: { timestamp = this.now, headers = NO_HEADERS } = {} } = release
    return this.#attempt(release, step, () =>
      this.#flows.get(step)?.forward({ key, value: make(), timestamp, headers: unmarked(this.unit, headers) }),
    )
  }

  /** Its step must be one of `processors`. */
  beginCommand(order: Exclude<Order, { kind: 'reopen' }>): Unit {
    const { step, key } = order
    if (order.kind === 'release')
      return this.beginRelease({ kind: 'release', step, key, make: () => decodeValue(order.value), from: undefined })
    const { punctuator } = order
    const call = (this.processors.get(step) as ProcessorCalls).keyed(punctuator, key, this.now, this.now)
    return punctuationUnit({ step, punctuator, key }, call)
  }

  /** Enters where the letter's unit of work began. */
  beginLetter(letter: DeadLetter): Unit {
    const { origin } = letter
    const { inputs, stage } = this.#stagePlan
    const name = 'topic' in origin ? origin.topic : origin.step
    const step =
      'topic' in origin
        ? inputs.find(({ topic }) => topic.name === name)?.step
        : stage.steps.find((each) => each.name === name)
    return this.#attempt({ kind: 'letter', letter }, step?.name ?? name, () => {
      if (!step) throw noLongerThere(`"${name}"`)
      if ('punctuator' in origin) return this.unit.add(refire(this.processors.get(name), letter, this.now))
      const record = decodeLetter(step, letter, this.now, this.#stagePlan.placement.serde)
      if (!this.unit.entered) return this.#flows.get(name)?.forward(record)
      if (step.role !== 'source') this.counts.add(this.#entering(step), 1)
      this.#receivers.get(step)?.(record)
    })
  }

  #open(origin: Unit['origin'], step: string): Unit {
    this.unit = new Unit(origin, step)
    this.unit.countsFrom = this.counts.length
    return this.unit
  }

  #attempt(origin: Unit['origin'], step: string, work: () => void): Unit {
    const unit = this.#open(origin, step)
    try {
      work()
    } catch (error) {
      unit.fail(error)
    }
    unit.countsTo = this.counts.length
    return unit
  }

  #marked(record: AnyRecord): AnyRecord {
    return this.unit.delayed ? { ...record, headers: marked(this.unit, record.headers) } : record
  }

  #unmarked(record: AnyRecord): AnyRecord {
    const headers = unmarked(this.unit, record.headers)
    return headers === record.headers ? record : { ...record, headers }
  }

  #entering({ name }: Step): number {
    return this.counts.counter(countName('in', name))
  }

  #receiver(step: Step, flow: StepFlow): Receive {
    switch (step.role) {
      case 'source': {
        const counter = this.#entering(step)
        return (record) => {
          this.counts.add(counter, 1)
          flow.forward(record)
        }
      }
      case 'table':
        return rowEmitter(step, this, flow)
      case 'sink': {
        const spreader = step.hot && this.#host.traffic.spreaders.get(step.topic.name)
        if (spreader) return (record) => this.#spread(step.topic, spreader, this.#marked(record))
        return (record) => this.#emit(step.topic, step.internal ? this.#marked(record) : record)
      }
      case 'queue':
        return enqueuer(step, this, this.counts, () => this.#host.newId())
      case 'processor': {
        const calls = this.#station(step, flow)
        return (record) => this.unit.add(calls.process(record))
      }
      default: {
        const operator = step.role === 'operator' ? step.operator : keyCheck(step, this.#stagePlan.placement, this)
        return (record) => operator(record, flow)
      }
    }
  }

  #emit(topic: Topic<unknown>, record: AnyRecord): void {
    this.unit.add(toEmit(this, this.#destination(topic), topic, record))
  }

  #spread(topic: Topic<unknown>, spreader: Spreader, record: AnyRecord): void {
    const destination = this.#destination(topic)
    const emit = toEmit(this, destination, topic, record)
    const hot = spreader.spreads(record.key as string, this.now)
    const by = hot ? toId(synchronous(spreader.spreading.spreadBy(record.value as never))) : undefined
    this.unit.add(by === undefined ? emit : { ...emit, partition: place(destination.placement, by) })
  }

  #destination(topic: Topic<unknown>): Destination {
    return this.#host.plan.destinations.get(topic) as Destination
  }

  #station(step: ProcessorStep, flow: StepFlow): ProcessorCalls {
    const later = step.next.filter(({ outlet }) => outlet === MAIN_OUTLET).flatMap((edge) => reachableFrom(edge.step))
    const topics = later.flatMap((sink) => (sink.role === 'sink' ? this.#destination(sink.topic).topic : []))
    const keyed = step.processor.punctuators?.keyed ?? {}
    const deadlines = Object.keys(keyed).map(
      (name) => [name, this.#state.deadlines.get(deadlinesName(step.name, name)) as DeadlineCache] as const,
    )
    const timers = deadlines.flatMap(([name, cache]) => {
      const { eventTime } = keyed[name]
      return eventTime
        ? [
            [
              name,
              new EventTimer(cache, eventTime, this.#state.journal, isMixed(this.#host.plan, this.#stagePlan, step)),
            ] as const,
          ]
        : []
    })
    const counter = (kind: CountKind): number => this.counts.counter(countName(kind, step.name))
    const calls: ProcessorCalls = new ProcessorCalls({
      step,
      flow,
      partition: this.partition,
      scope: this,
      counts: this.counts,
      counters: step.processor.waiting && { passed: counter('passed'), waiting: counter('waiting') },
      state: this.#state,
      deadlines: new Map(deadlines),
      timers: new Map(timers),
      maxOutputBytes: () => topics.reduce((least, { info }) => Math.min(least, info.maxBatchBytes), Infinity),
      isHeld: (key) => this.#holds.isHeld(this.#holds.ofKey(key)),
      newId: () => this.#host.newId(),
      send: (topic, record) => this.#emit(topic, record),
      checkLabel: (label) => flow.checkLabel(label),
      punctuation: (name, key, dueAt, loads) => calls.keyed(name, key, dueAt, this.now, loads),
    })
    this.processors.set(step.name, calls)
    return calls
  }
}
