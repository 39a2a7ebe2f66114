import { PRIORITIES, type Priority } from '../../topology/step.ts'
import { readSetting, type Settings } from './settings.ts'

export const SHEDDING = 'shedding'

export interface Shed {
  readonly until: number
  readonly reason: string
}

/** By the highest priority that each pauses. */
export type Shedding = { readonly [P in Priority]?: Shed }

export async function readShedding(settings: Settings): Promise<Shedding> {
  return (await readSetting<Shedding>(settings, SHEDDING)) ?? {}
}

/** The highest rank that is paused at `now`, or -1. */
export function shedRank(shedding: Shedding, now: number): number {
  return PRIORITIES.findLastIndex((priority) => (shedding[priority]?.until ?? 0) > now)
}
