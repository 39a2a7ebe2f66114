import type { Topic } from '../../core/topic.ts'
import type { AnyRecord } from '../../processors/operator.ts'
import type { DeadlineCache } from '../../state/deadline-cache.ts'
import type { TaskState } from '../../state/task-state.ts'
import { deadlinesName, MAIN_OUTLET, type ProcessorStep, reachableFrom, type Step } from '../../topology/step.ts'
import type { Destination, Plan, StagePlan } from '../plan.ts'
import type { RawRecord } from '../record-batch.ts'
import { decode } from './decode.ts'
import { toEmit } from './emit.ts'
import type { Arrival } from './inputs.ts'
import { keyCheck, type Votes } from './key-check.ts'
import { ProcessorCalls } from './processor-calls.ts'
import { type Receive, StepFlow } from './step-flow.ts'
import { type Release, type Scope, Unit } from './unit.ts'

export interface WiringHost {
  readonly plan: Plan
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
  readonly #host: WiringHost
  readonly #stagePlan: StagePlan
  readonly #state: TaskState
  readonly #flows = new Map<Step, StepFlow>()
  readonly #receivers = new Map<Step, Receive>()

  constructor(host: WiringHost, stagePlan: StagePlan, partition: number, state: TaskState) {
    this.#host = host
    this.#stagePlan = stagePlan
    this.partition = partition
    this.#state = state
    for (const step of stagePlan.stage.steps.toReversed()) {
      const targets = step.next.map((edge) => ({
        outlet: edge.outlet,
        name: edge.step.name,
        receive: this.#receivers.get(edge.step) as Receive,
      }))
      const flow = new StepFlow(this, step.name, targets)
      this.#flows.set(step, flow)
      this.#receivers.set(step, this.#receiver(step, flow))
    }
  }

  /** Takes a record as far as the first processors. */
  begin(arrival: Arrival): Unit {
    const { step } = arrival.feed.input
    this.unit = new Unit(arrival, step.name)
    try {
      if (!step.internal) this.#host.screen?.(arrival.raw)
      this.#flows.get(step)?.forward(decode(step, arrival.raw))
    } catch (error) {
      this.unit.fail(error)
    }
    return this.unit
  }

  beginRelease(release: Release): Unit {
    this.unit = new Unit(release, release.step)
    try {
      release.forward(release.make(), this.now)
    } catch (error) {
      this.unit.fail(error)
    }
    return this.unit
  }

  #receiver(step: Step, flow: StepFlow): Receive {
    switch (step.role) {
      case 'source':
        return (record) => flow.forward(record)
      case 'sink':
        return (record) => this.#emit(step.topic, record)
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
    this.unit.add(toEmit(this, this.#destination(topic), topic.value, record))
  }

  #destination(topic: Topic<unknown>): Destination {
    return this.#host.plan.destinations.get(topic) as Destination
  }

  #station(step: ProcessorStep, flow: StepFlow): ProcessorCalls {
    const later = step.next.filter(({ outlet }) => outlet === MAIN_OUTLET).flatMap((edge) => reachableFrom(edge.step))
    const topics = later.flatMap((sink) => (sink.role === 'sink' ? this.#destination(sink.topic).topic : []))
    const deadlines = Object.keys(step.processor.punctuators?.keyed ?? {}).map(
      (name) => [name, this.#state.deadlines.get(deadlinesName(step.name, name)) as DeadlineCache] as const,
    )
    const calls: ProcessorCalls = new ProcessorCalls({
      step,
      flow,
      partition: this.partition,
      scope: this,
      state: this.#state,
      deadlines: new Map(deadlines),
      maxOutputBytes: () => topics.reduce((least, { info }) => Math.min(least, info.maxBatchBytes), Infinity),
      newId: () => this.#host.newId(),
      send: (topic, record) => this.#emit(topic, record),
      checkLabel: (label) => flow.checkLabel(label),
      punctuation: (name, key, dueAt) => calls.keyed(name, key, dueAt, this.now),
    })
    this.processors.set(step.name, calls)
    return calls
  }
}
