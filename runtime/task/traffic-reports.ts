import type { KeyRates } from '../../core/key-traffic.ts'

export const BUSY_KEYS = 'busy keys'
export const SHARE_EVERY_MS = 2000
const FRESH_MS = 2.5 * SHARE_EVERY_MS
const HOT_SHARE = 0.1
const HOT_PER_SECOND = 10

export interface StepReport extends KeyRates {
  readonly step: string
  readonly spread: readonly (readonly [key: string, until: number])[]
}

export type Reports = readonly {
  readonly instance: string
  readonly at: number
  readonly steps: readonly StepReport[]
}[]

/** One key at one step, over all instances. */
export interface BusyKey {
  /** A `repartition`, or the first source of a grouped stage. */
  readonly step: string
  readonly key: string
  /** An estimate, from a recent second. */
  readonly perSecond: number
  /** Of the step's records, from 0 to 1. */
  readonly share: number
  /** It is spread, or it has a tenth of the step's records and 10 a second. */
  readonly hot: boolean
  /** When it will be gathered again, if it stays cool. */
  readonly spreadUntil: number | undefined
}

export function stillFresh(reports: Reports | undefined, now: number): Reports {
  return (reports ?? []).filter(({ at }) => now - at < FRESH_MS)
}

/** Busiest first. */
export function sumReports(reports: Reports | undefined, now: number): BusyKey[] {
  const steps = stillFresh(reports, now).flatMap((report) => report.steps)
  return [...Map.groupBy(steps, ({ step }) => step)]
    .flatMap(([step, parts]) => {
      const total = parts.reduce((sum, { perSecond }) => sum + perSecond, 0)
      const spread = new Map(parts.flatMap((part) => part.spread).sort((a, b) => a[1] - b[1]))
      const rates = new Map([...spread.keys()].map((key) => [key, 0]))
      for (const [key, rate] of parts.flatMap(({ keys }) => keys)) rates.set(key, (rates.get(key) ?? 0) + rate)
      return [...rates].map(([key, rate]): BusyKey => {
        const spreadUntil = (spread.get(key) ?? 0) > now ? spread.get(key) : undefined
        const hot = spreadUntil !== undefined || (rate >= HOT_SHARE * total && rate >= HOT_PER_SECOND)
        return { step, key, perSecond: Math.round(rate), share: rate / total, hot, spreadUntil }
      })
    })
    .sort((a, b) => b.perSecond - a.perSecond)
}
