import { z } from 'zod'
import { cronOption, timeZoneOption } from '../core/cron.ts'
import { callback, checkOptions, identifier } from '../core/options.ts'
import { topicName } from '../core/topic.ts'
import { durationOption } from '../core/units.ts'
import { metricOption } from './metric.ts'

const store = z.object(
  { kind: z.enum(['value', 'map', 'task', 'ledger']), name: identifier },
  'must come from store(), mapStore(), taskStore() or ledgerStore()',
)

export const topicOption = z.object(
  { name: topicName, value: z.object({ encode: callback }) },
  'must come from topic()',
)

const keyed = z.strictObject({
  waitForCatchUp: z.boolean().optional(),
  load: z.array(z.object({ store })).optional(),
  fire: callback,
})

const periodic = z
  .strictObject({
    every: durationOption.optional(),
    time: z.enum(['wall-clock', 'stream']).optional(),
    cron: cronOption.optional(),
    timeZone: timeZoneOption.optional(),
    fire: callback,
  })
  .refine(
    ({ every, time, cron, timeZone }) => (every ? !cron && !timeZone : cron && !time),
    'must have either "every" (and maybe "time") or "cron" (and maybe "timeZone")',
  )

const processorShape = z.strictObject({
  stores: z.array(store).optional(),
  sinks: z.array(topicOption).optional(),
  metrics: z.array(metricOption).optional(),
  outlets: z.array(identifier).optional(),
  load: callback.optional(),
  process: callback,
  punctuators: z
    .strictObject({
      keyed: z.record(identifier, keyed).optional(),
      periodic: z.record(identifier, periodic).optional(),
    })
    .optional(),
})

export function checkProcessor(name: string, processor: unknown): void {
  checkOptions(`Step "${name}"`, processorShape, processor)
}
