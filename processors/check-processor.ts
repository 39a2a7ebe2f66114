import { z } from 'zod'
import { cronOption, timeZoneOption } from '../core/cron.ts'
import { ConfigError } from '../core/errors.ts'
import { callback, checkOptions, identifier } from '../core/options.ts'
import { topicName } from '../core/topic.ts'
import { durationOption } from '../core/units.ts'
import { metricOption } from './metric.ts'
import type { AnyProcessor } from './processor.ts'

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
  eventTime: z
    .strictObject({ delayMs: z.union([z.int().min(0), z.literal(Infinity)]), idleMs: z.int().min(1).optional() })
    .optional(),
  load: z.union([callback, z.array(z.object({ store }))]).optional(),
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
  lookups: z.array(store).optional(),
  sinks: z.array(topicOption).optional(),
  metrics: z.array(metricOption).optional(),
  outlets: z.array(identifier).optional(),
  waiting: z.strictObject({ store, field: identifier.optional() }).optional(),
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
  const {
    stores = [],
    lookups = [],
    metrics = [],
    waiting,
    punctuators: { keyed = {} } = {},
  } = processor as AnyProcessor
  const refuse = (problem: string): never => {
    throw new ConfigError('BAD_OPTION', `Step "${name}": ${problem}.`)
  }
  if (
    waiting &&
    !stores.some((store) => store.kind !== 'ledger' && store === waiting.store && store.retentionMs === Infinity)
  ) {
    refuse('"waiting" must name one of its value or map stores that has no retention')
  }
  for (const [punctuator, { load = [] }] of Object.entries(keyed)) {
    const stray =
      typeof load === 'function' ? undefined : load.find(({ store }) => ![...stores, ...lookups].includes(store))?.store
    if (stray) refuse(`punctuator "${punctuator}" loads store "${stray.name}". Add it to "stores"`)
  }
  for (const metric of metrics) {
    if (metric.kind === 'age' && !Object.hasOwn(keyed, metric.punctuator)) {
      refuse(`metric "${metric.name}" follows "${metric.punctuator}", which is not one of its keyed punctuators`)
    }
  }
}
