import { z } from 'zod'
import { ConfigError } from '../../core/errors.ts'
import { checkOptions } from '../../core/options.ts'
import { type Duration, durationOption, MIB } from '../../core/units.ts'
import type { Catalog, TablePart } from '../../state/backend.ts'
import { readCatalog } from '../setup/outline.ts'
import type { Servers } from './admin-host.ts'
import { type Change, type ChangeOptions, change, changeShape } from './change.ts'
import { pick } from './locate.ts'
import { sumOf } from './reconciliation.ts'

export interface PruneOptions extends ChangeOptions {
  /** With `olderThan`: a ledger that is to lose its older days now, though its retention has not passed. */
  readonly store?: string
  readonly olderThan?: Duration
}

const pruneShape = changeShape
  .extend({ store: z.string().optional(), olderThan: durationOption.optional() })
  .refine(({ store, olderThan }) => (store === undefined) === (olderThan === undefined), {
    path: ['store'],
    message: 'it and olderThan go together',
  })

export async function readParts({ app, backend, clock }: Servers, catalog?: Catalog): Promise<TablePart[]> {
  await backend.attach(catalog ?? (await readCatalog(backend, app)))
  return backend.readParts(Math.floor(clock.now()))
}

export async function prune(servers: Servers, options: PruneOptions): Promise<Change> {
  const { app, backend, clock } = servers
  const { store, olderThan = Infinity } = checkOptions('prune()', pruneShape, options)
  const stored = await readCatalog(backend, app)
  const chosen = store === undefined ? undefined : pick(stored.ledgers, 'ledger', store)
  const ledgers = stored.ledgers.map((each) =>
    each === chosen ? { ...each, retentionMs: Math.min(each.retentionMs, olderThan) } : each,
  )
  const expired = async (): Promise<TablePart[]> =>
    (await readParts(servers, { ...stored, ledgers })).filter((part) => part.expired)
  const parts = await expired()
  const statement = [
    ...[...Map.groupBy(parts, (part) => part.store ?? part.table)].map(
      ([name, some]) =>
        `Drops ${some.length} partitions of "${name}", about ${Math.ceil(sumOf(some.map(({ bytes }) => bytes)) / MIB)} MiB.`,
    ),
    ...(parts.length === 0 ? ['No partition is old enough to drop.'] : []),
    'Deletes expired rows, resolved dead letters and old counts. Nothing that is pending is removed.',
    ...(chosen ? [`An id that "${store}" forgets early may count as new if it comes again.`] : []),
  ]
  return change(servers, 'prune', statement, options, async () => {
    servers.onProgress?.('Pruning')
    await backend.prune(Math.floor(clock.now()))
    const { length } = await expired()
    if (length > 0)
      throw new ConfigError(
        'PRUNE_UNFINISHED',
        `${length} partitions are left: an instance is pruning, or a backup holds their table. Try again.`,
      )
  })
}
