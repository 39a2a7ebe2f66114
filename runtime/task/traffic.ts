import { KeyTraffic } from '../../core/key-traffic.ts'
import { MAX_KEY_BYTES } from '../../core/limits.ts'
import { Spreader } from '../../core/spreader.ts'
import type { Plan, StagePlan } from '../plan.ts'
import { changeSetting, readSetting, type Settings } from '../setup/settings.ts'
import type { Arrival } from './inputs.ts'
import { BUSY_KEYS, type Reports, type StepReport, stillFresh, sumReports } from './traffic-reports.ts'

/** Of each slice of a grouped stage's input. */
const SAMPLES = 32
const REPORTED_KEYS = 20
/** Its multiples fall evenly whatever the period of the input. */
const GOLDEN_RATIO = (Math.sqrt(5) - 1) / 2

/** The busiest keys of one instance: at the input of each grouped stage, and at each `repartition`. */
export class Traffic {
  /** By step. */
  readonly spreaders = new Map<string, Spreader>()
  readonly #sampled = new Map<string, KeyTraffic>()
  readonly #newId: () => string
  #id: string | undefined
  #phase = 0

  constructor({ stages }: Plan, newId: () => string) {
    this.#newId = newId
    for (const { stage } of stages.values()) {
      for (const step of stage.steps) {
        if (step.role === 'sink' && step.hot) this.spreaders.set(step.topic.name, new Spreader(step.hot))
      }
      if (stage.grouped && stage.sources.some(({ kind }) => kind !== 'repartition'))
        this.#sampled.set(stage.name, new KeyTraffic())
    }
  }

  sample({ stage, placement }: StagePlan, slice: readonly Arrival[], now: number): void {
    const traffic = this.#sampled.get(stage.name)
    const stride = Math.max(1, slice.length / SAMPLES)
    for (let at = 0; traffic && at < slice.length; at += stride) {
      this.#phase = (this.#phase + GOLDEN_RATIO) % 1
      const key = slice[Math.floor(at + this.#phase * stride)]?.raw.key
      try {
        if (key && key.length <= MAX_KEY_BYTES) traffic.add(placement.serde.decode(key), stride, now)
      } catch {
        // The record is dead-lettered for it.
      }
    }
  }

  reports(now: number): StepReport[] {
    const spreading = [...this.spreaders].map(([step, spreader]) => ({
      step,
      ...spreader.traffic.rates(now, REPORTED_KEYS),
      spread: spreader.hot(now),
    }))
    const others = [...this.#sampled].map(([step, traffic]) => ({
      step,
      ...traffic.rates(now, REPORTED_KEYS),
      spread: [],
    }))
    return [...spreading, ...others]
  }

  /** Tells the other instances what it sees, and spreads the keys that are hot among them all. Idle, it writes nothing. */
  async share(settings: Settings, now: number): Promise<void> {
    const steps = this.reports(now).filter(({ perSecond }) => perSecond > 0)
    if (steps.length === 0) return
    this.#id ??= this.#newId()
    const own = { instance: this.#id, at: now, steps }
    await changeSetting<Reports>(settings, BUSY_KEYS, (stored) => [
      ...stillFresh(stored, now).filter(({ instance }) => instance !== own.instance),
      own,
    ])
    if (this.spreaders.size === 0) return
    for (const { step, key, perSecond, spreadUntil = 0 } of sumReports(await readSetting(settings, BUSY_KEYS), now)) {
      const spreader = this.spreaders.get(step)
      if (!spreader) continue
      const { abovePerSecond, coolAfter } = spreader.spreading
      const until = perSecond > abovePerSecond ? now + coolAfter : spreadUntil
      if (until > now) spreader.heat(key, until, now)
    }
  }
}
