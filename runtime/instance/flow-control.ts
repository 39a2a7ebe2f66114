import type { Dependency } from '../../processors/async/dependency.ts'
import { PRIORITIES } from '../../topology/step.ts'
import { Gate } from '../calls/gate.ts'
import { pauseOf, shedRank } from '../setup/controls.ts'
import type { Budget } from './budget.ts'
import type { Host } from './host.ts'
import type { Seat, WorkingSeat } from './seat.ts'

/** Says which inputs the tasks may read, and which tasks may call their dependencies. */
export class FlowControl {
  readonly gates = new Map<Dependency, Gate>()
  /** Inputs of this rank and below are paused. */
  shedRank = -1
  readonly #host: Host
  readonly #budget: Budget
  /** Of the topology's inputs, highest first, but for the lowest. */
  readonly #preferred: readonly number[]

  constructor(host: Host, budget: Budget) {
    this.#host = host
    this.#budget = budget
    const stages = [...host.plan.stages.values()]
    for (const step of stages.flatMap(({ stage }) => stage.queues)) {
      if (step.kind === 'mapAsync' && !this.gates.has(step.via)) this.gates.set(step.via, new Gate(host, step.via))
    }
    const ranks = new Set(stages.flatMap(({ inputs }) => inputs.map(({ rank }) => rank)))
    this.#preferred = [...ranks].sort((a, b) => b - a).slice(0, -1)
  }

  /** Call it between steps. Returns when to call it again if nothing happens first. */
  steer(now: number, all: readonly Seat[], working: readonly WorkingSeat[], draining: boolean): number {
    const { plan, logger } = this.#host
    const { shedding, breakers } = plan.controls
    const rank = shedRank(shedding, now)
    const shed = shedding[PRIORITIES[rank]]
    if (rank !== this.shedRank)
      logger.warn({ priority: PRIORITIES[rank], ...shed }, shed ? 'Shedding' : 'Shedding ended')
    this.shedRank = rank
    for (const { id, task } of all) if (task) task.paused = pauseOf(plan.controls, id) !== undefined
    const busiest = this.#preferred.find((each) => each > rank && working.some(({ task }) => task.hasInput(each)))
    const steering = {
      now,
      leastRank: rank + 1,
      firstRank: busiest ?? rank + 1,
      ticketBytes: this.#budget.ticketBytes / working.length,
    }
    const callers = new Set<Seat>(draining || this.gates.size === 0 ? [] : working)
    for (const seat of all) seat.task?.steer(steering, callers.has(seat))
    for (const [{ name }, gate] of this.gates) {
      gate.obey(breakers.find(({ dependency }) => dependency === name))
      gate.pump()
    }
    return shed?.until ?? Infinity
  }

  close(): void {
    for (const gate of this.gates.values()) gate.close()
  }
}
