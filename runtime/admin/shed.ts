import { z } from 'zod'
import { iso } from '../../core/describe-time.ts'
import { checkOptions } from '../../core/options.ts'
import { type Duration, durationOption } from '../../core/units.ts'
import { changeControls, type Shedding } from '../setup/controls.ts'
import type { Servers } from './admin-host.ts'
import { type Change, type ChangeOptions, change, changeShape } from './change.ts'

export const SHEDDABLE = ['low', 'normal'] as const
export type Sheddable = (typeof SHEDDABLE)[number]

export interface ShedOptions extends ChangeOptions {
  /** From now. It replaces any earlier time for the same priority. */
  readonly for: Duration
  /** For the instances' logs. */
  readonly reason?: string
}

const shedOptions = changeShape.extend({
  priority: z.enum(SHEDDABLE),
  for: durationOption,
  reason: z.string().max(1000).default(''),
})

export async function shed(servers: Servers, priority: Sheddable, options: ShedOptions): Promise<Change> {
  const { for: ms, reason } = checkOptions('shed()', shedOptions, { ...options, priority })
  const until = Math.floor(servers.clock.now()) + ms
  const statement = `Pauses sources of priority ${priority} and below until ${iso(until)}. ${reason}`.trim()
  return set(servers, statement, options, (stored) => ({ ...stored, [priority]: { until, reason } }))
}

export function endShedding(servers: Servers, options: ChangeOptions): Promise<Change> {
  checkOptions('endShedding()', changeShape, options)
  return set(servers, 'Ends all shedding.', options, () => ({}))
}

function set(
  servers: Servers,
  statement: string,
  options: ChangeOptions,
  next: (stored: Shedding) => Shedding,
): Promise<Change> {
  return change(servers, 'shed', [statement], options, async () => {
    await changeControls(servers.backend, ({ shedding }) => ({ shedding: next(shedding) }))
    await servers.awaitCommands?.()
  })
}
