import { z } from 'zod'
import { toId } from '../core/key.ts'
import { callback, checkOptions } from '../core/options.ts'
import { type Retention, retentionOption } from '../core/units.ts'
import { ledgerStore } from '../state/stores.ts'
import { synchronous } from './operator.ts'
import type { Processor, StreamRecord } from './processor.ts'

export interface DeduplicateOptions<V> {
  /** An event's identity within its key. By default the key alone is. */
  readonly id?: (value: V) => string | number
  /** How long an id is remembered after its first record. `90d` by default. */
  readonly retention?: Retention
}

const deduplicateOptions = z.strictObject({ id: callback.optional(), retention: retentionOption.optional() })
/** Marks and lookups share one version, so the index answers and no block is read. */
const MARK = { version: 0 }

export function deduplicate<V>(name: string, options: DeduplicateOptions<V>): Processor<V, V> {
  checkOptions(`Step "${name}"`, deduplicateOptions, options)
  const { id, retention = '90d' } = options
  const seen = ledgerStore<null>(name, { retention })
  const idOf = ({ value }: StreamRecord<V>): string => (id ? toId(synchronous(id(value))) : '')
  return {
    stores: [seen],
    load: (record) => [{ store: seen, id: idOf(record), version: MARK.version }],
    process(record, context) {
      const marks = context.ledger(seen)
      const id = idOf(record)
      if (marks.find(id)) return context.drop('duplicate')
      marks.put(id, null, MARK)
      context.forward(record.value)
    },
  }
}
