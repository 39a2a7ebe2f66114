import { setTimeout as sleep } from 'node:timers/promises'
import type { Dice } from '../simulation/dice.ts'
import { FAULTS, type Fault, type Scene } from './faults.ts'

/** Each lane injects one fault after another, so faults of different lanes overlap. */
const LANES: readonly Fault['target'][] = ['instance', 'instance', 'server']
/** Between faults, so that work gets done for the next one to interrupt. */
const LONGEST_PAUSE_MS = { instance: 3000, server: 20_000 }

/** Deals the faults in random order. Those that have struck least go first, so a miss is tried again. */
export class Storms {
  /** How often each fault has struck. */
  readonly struck: Record<string, number>
  readonly #scene: Omit<Scene, 'aim'>
  readonly #log: (line: string) => void
  readonly #active: string[] = []

  constructor(names: readonly string[], scene: Omit<Scene, 'aim'>, log: (line: string) => void) {
    this.struck = Object.fromEntries(names.map((name) => [name, 0]))
    this.#scene = scene
    this.#log = log
  }

  /** Starts faults for this long, and resolves when the last one is over. */
  async rage(ms: number): Promise<void> {
    const until = performance.now() + ms
    const lanes = await Promise.allSettled(LANES.map((target) => this.#lane(target, until)))
    for (const lane of lanes) if (lane.status === 'rejected') throw lane.reason
  }

  async #lane(target: Fault['target'], until: number): Promise<void> {
    const { dice } = this.#scene
    const names = Object.keys(this.struck).filter((name) => FAULTS[name].target === target)
    while (names.length > 0 && performance.now() < until) {
      await this.#inject(this.#deal(names, dice))
      await sleep(Math.max(0, Math.min(dice.below(LONGEST_PAUSE_MS[target]), until - performance.now())))
    }
  }

  #deal(names: readonly string[], dice: Dice): string {
    const turns = (name: string): number => this.struck[name] + Number(this.#active.includes(name))
    const fewest = Math.min(...names.map(turns))
    return dice.pick(names.filter((name) => turns(name) === fewest))
  }

  async #inject(name: string): Promise<void> {
    const startedAt = performance.now()
    let label = name
    this.#active.push(name)
    const struck = await FAULTS[name].inject({ ...this.#scene, aim: (victim) => (label = `${name} (${victim})`) })
    this.#active.splice(this.#active.indexOf(name), 1)
    if (struck) this.struck[name]++
    const seconds = ((performance.now() - startedAt) / 1000).toFixed(1)
    this.#log(`${label} ${struck ? 'struck' : 'missed'} during the last ${seconds} s`)
  }
}
