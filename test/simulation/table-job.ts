import { type Duration, json, sqlTable, store, topic, topology } from '../../index.ts'

export interface Delta {
  readonly key: string
  readonly version: number
  readonly amount: number
  readonly note: string
}

export const LONGEST_NOTE = 4

const deltas = topic('deltas', { value: json() })
const applied = topic('applied', { value: json() })
const totals = store('totals')
const columns = { key: 'varchar(16)', version: 'bigint', total: 'bigint', note: `varchar(${LONGEST_NOTE})` } as const
/** One row for each key. */
export const latest = sqlTable('latest', { columns, key: ['key'], version: 'version' })
/** One row for each delta, so that no later row makes a refused one stale. */
export const journal = sqlTable('journal', {
  columns: { ...columns, id: 'varchar(32)' },
  key: ['id'],
  version: 'version',
})

export function idOf({ key, version }: Pick<Delta, 'key' | 'version'>) {
  return `${key}/${version}`
}

/** Sums each key's deltas in order of version, into a topic and two tables. A delta fails while its id is in `broken`. */
export function tableJob(broken: ReadonlySet<string>, maxWait: Duration) {
  return topology('simulated', (builder) => {
    const sums = builder
      .stream(deltas, { onError: 'hold-key' })
      .groupBy('by-key', (delta) => delta.key)
      .inOrder('versions', { version: (delta) => delta.version, contiguous: { maxWait } })
      .aggregate(
        totals,
        () => ({ total: 0 }),
        ({ total }, { amount, ...rest }) => ({ ...rest, total: total + amount }),
      )
      .toStream()
      .peek((sum) => {
        if (broken.has(idOf(sum))) throw new Error('On purpose, after writing.')
      })
    sums.to(applied)
    sums.to(latest)
    sums.mapValues((sum) => ({ ...sum, id: idOf(sum) })).to(journal)
  })
}
