import type { Stage } from '../../topology/stage.ts'
import type { Step } from '../../topology/step.ts'
import { countName, parseCountName, type Tally } from './tally.ts'

const NOTHING = 0

/** Of the others, what passed is what is left of their input. */
export function countsOwnPasses(step: Step): boolean {
  if (step.role === 'processor') return step.processor.waiting !== undefined
  return step.role === 'operator' ? !step.fansOut : step.role !== 'sink'
}

/** Counts records as they move between a task's steps. Counts go to a log first, so that a unit's can be taken back. */
export class StepCounts {
  /** The end of the log, which holds pairs of a counter and an amount. */
  length = 0
  #log = new Int32Array(1024)
  readonly #steps: ReadonlyMap<string, Step>
  /** By counter. */
  readonly #names: (readonly string[])[] = [[]]
  readonly #totals: number[] = [0]

  constructor({ steps }: Stage) {
    this.#steps = new Map(steps.map((step) => [step.name, step]))
  }

  /** One counter adds to each of these counts. */
  counter(...names: string[]): number {
    const known = this.#names.findIndex((others) => others.join() === names.join())
    if (known >= 0) return known
    this.#totals.push(0)
    return this.#names.push(names) - 1
  }

  add(counter: number, amount: number): void {
    if (this.length === this.#log.length) {
      const larger = new Int32Array(2 * this.length)
      larger.set(this.#log)
      this.#log = larger
    }
    this.#log[this.length++] = counter
    this.#log[this.length++] = amount
  }

  takeBack(from: number, to: number): void {
    this.#log.fill(NOTHING, from, to)
  }

  /** Call it when no unit is under way. */
  keep(): void {
    for (let at = 0; at < this.length; at += 2) this.#totals[this.#log[at]] += this.#log[at + 1]
    this.length = 0
  }

  /** For a unit whose counts were taken back: it passed each step from `first` on, and went into `failed`. */
  countFailure(tally: Tally, first: string, entered: boolean, failed: string): void {
    const paths = new Map<string, readonly Step[]>([[first, []]])
    for (const [name, path] of paths) {
      const step = this.#steps.get(name)
      for (const edge of step?.next ?? [])
        if (!paths.has(edge.step.name)) paths.set(edge.step.name, [...path, step as Step])
    }
    for (const step of paths.get(failed)?.slice(entered ? 0 : 1) ?? []) {
      tally.add(countName('in', step.name), 1)
      if (countsOwnPasses(step)) tally.add(countName('passed', step.name), 1)
    }
    tally.add(countName('in', failed), 1)
  }

  /** The tally must have all its other counts. */
  moveInto(tally: Tally): void {
    for (const [counter, names] of this.#names.entries())
      for (const name of names) tally.add(name, this.#totals[counter])
    this.#totals.fill(0)
    for (const [name, count] of [...tally.counts]) {
      const { kind, subject } = parseCountName(name)
      const step = this.#steps.get(subject)
      if (!step || countsOwnPasses(step)) continue
      if (kind === 'in') tally.add(countName('passed', subject), count)
      else if (['dropped', 'dead-lettered', 'parked'].includes(kind)) tally.add(countName('passed', subject), -count)
    }
  }
}
