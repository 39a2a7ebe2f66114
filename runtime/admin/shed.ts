import { z } from 'zod'
import { checkOptions } from '../../core/options.ts'
import { type Duration, durationOption } from '../../core/units.ts'
import { changeSetting } from '../setup/settings.ts'
import { SHEDDING, type Shed, type Shedding } from '../setup/shedding.ts'
import type { Servers } from './admin-host.ts'

export const SHEDDABLE = ['low', 'normal'] as const
export type Sheddable = (typeof SHEDDABLE)[number]

export interface ShedOptions {
  /** From now. It replaces any earlier time for the same priority. */
  readonly for: Duration
  /** For the instances' logs. */
  readonly reason?: string
}

const shedOptions = z.strictObject({
  priority: z.enum(SHEDDABLE),
  for: durationOption,
  reason: z.string().max(1000).default(''),
})

export async function shed(servers: Servers, priority: Sheddable, options: ShedOptions): Promise<Shed> {
  const { for: ms, reason } = checkOptions('shed()', shedOptions, { ...options, priority })
  const order = { until: Math.floor(servers.clock.now()) + ms, reason }
  await change(servers, (stored) => ({ ...stored, [priority]: order }))
  return order
}

export function endShedding(servers: Servers): Promise<void> {
  return change(servers, () => ({}))
}

async function change(servers: Servers, next: (stored: Shedding | undefined) => Shedding): Promise<void> {
  await changeSetting(servers.backend, SHEDDING, next)
  await servers.awaitCommands?.()
}
