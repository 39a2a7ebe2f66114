import { z } from 'zod'
import { callback, checkOptions } from '../core/options.ts'
import { batch } from '../processors/batch/batch.ts'
import type { BatchOptions } from '../processors/batch/batch-options.ts'
import { checkProcessor } from '../processors/check-processor.ts'
import { type DeduplicateOptions, deduplicate } from '../processors/deduplicate.ts'
import { inOrder } from '../processors/in-order/in-order.ts'
import type { InOrderOptions } from '../processors/in-order/in-order-options.ts'
import type { AnyProcessor } from '../processors/processor.ts'
import { streamTotals } from '../processors/table/materialize.ts'
import { checkName } from './callbacks.ts'
import { placed } from './crossing.ts'
import { foldSteps } from './folds.ts'
import { append, follow, type Tail } from './graph.ts'
import type { BatchStepOptions } from './handles.ts'
import { checkStore, storedTable } from './table-node.ts'
import { windowSteps } from './window-steps.ts'
import { methods, type Wrap } from './wrap.ts'

export function groupedSteps(tail: Tail, wrap: Wrap): object {
  function attach(
    kind: string,
    name: string,
    given: object,
    handlers: object = {},
    batchOptions?: BatchOptions<unknown>,
  ): object {
    checkProcessor(checkName(kind, name), given)
    const processor = given as AnyProcessor
    const known = methods(processor.outlets ?? [], () => callback.optional())
    checkOptions(`The outlets of step "${name}"`, z.strictObject(known), handlers)
    const next = append(placed(tail, name), {
      role: 'processor',
      kind,
      name,
      processor,
      batchOptions,
      mayEnd: kind === 'process',
    })
    for (const [outlet, handle] of Object.entries(handlers)) handle?.(wrap.stream(follow(next, next.step, outlet)))
    return wrap.stream(next)
  }

  return {
    batch(name: string, options: BatchStepOptions<unknown>) {
      const processor = batch(name, options)
      const amendments = options.amendments === 'drop' ? undefined : options.amendments
      return attach('batch', name, processor, { amendments }, options)
    },
    deduplicate: (name: string, options: DeduplicateOptions<unknown> = {}) =>
      attach('deduplicate', name, deduplicate(name, options)),
    inOrder: (name: string, options: InOrderOptions<unknown>) => attach('inOrder', name, inOrder(name, options)),
    process: (name: string, processor: object, outlets?: object) => attach('process', name, processor, outlets),
    window: (windows: unknown, options: object) => windowSteps(tail, wrap, { ...options, windows }),
    ...foldSteps(undefined, (kind, given, fold) => {
      const store = checkStore(kind, given)
      return wrap.table(
        storedTable(kind, store, (demand) => streamTotals(store, demand, fold), placed(tail, store.name)),
      )
    }),
  }
}
