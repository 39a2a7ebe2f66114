import { z } from 'zod'
import { ConfigError } from '../../core/errors.ts'
import { toId, toKey } from '../../core/key.ts'
import { checkOptions } from '../../core/options.ts'
import { encodeUnbounded } from '../../core/stored-value.ts'
import {
  type Batch,
  batchStores,
  type Item,
  type OpenBatch,
  type OpenRow,
  type SealedBatch,
} from '../../processors/batch/batch-state.ts'
import type { Shard } from '../../state/backend.ts'
import type { TaskId } from '../../state/task-id.ts'
import { deadlinesName } from '../../topology/step.ts'
import type { AdminHost } from './admin-host.ts'
import { type Change, type ChangeOptions, change, changeShape } from './change.ts'
import { type PlacedStep, partitionsFor, pick, stepsOf } from './locate.ts'
import { sendCommands } from './send-commands.ts'
import { findInLedger, ledgerOf, liveItems, readKey, shardsOf, storeOf } from './state-queries.ts'
import type { StoreInfo } from './stores.ts'

export interface ListedBatch extends OpenBatch {
  readonly step: string
  readonly key: string
}

export interface BatchQuery {
  /** By default, every `batch` step. */
  readonly step?: string
  /** 100 by default, and 10,000 at most. */
  readonly limit?: number
}

export interface BatchStep extends PlacedStep {
  readonly open: StoreInfo
  readonly items: StoreInfo
  readonly sealed: StoreInfo
}

const queryShape = z.strictObject({ step: z.string().optional(), limit: z.int().min(1).max(10_000).default(100) })

export function batchSteps(host: AdminHost): BatchStep[] {
  return stepsOf(host, ['batch']).map((step) => {
    const { open, items, sealed } = batchStores(step.name, 'forever', true)
    return {
      ...step,
      open: storeOf(host, 'value', open.name),
      items: storeOf(host, 'ledger', items.name),
      sealed: storeOf(host, 'ledger', sealed.name),
    }
  })
}

export function batchStep(host: AdminHost, name: string | undefined): BatchStep {
  return pick(batchSteps(host), 'batch step', name)
}

function toOpenBatch(row: unknown): OpenBatch {
  const { bound: _bound, ...open } = row as OpenRow
  return open
}

export async function openBatch(
  host: AdminHost,
  step: BatchStep,
  key: string | number,
): Promise<OpenBatch | undefined> {
  const [item] = await Array.fromAsync(readKey(host, step.open, key))
  return item && toOpenBatch(item.value)
}

/** The ids in the key's open batch, in order. */
export async function pendingIds(host: AdminHost, { items }: BatchStep, key: string): Promise<string[]> {
  const lists = (await shardsOf(host, items, key)).map((shard) => ledgerOf(host, items, shard, key).pending(key))
  return (await Promise.all(lists)).flat().map(({ id }) => id)
}

/** Oldest first. The index of deadlines finds them, however many keys there are. */
export async function openBatches(
  host: AdminHost,
  query: BatchQuery,
  ofTasks?: readonly TaskId[],
): Promise<ListedBatch[]> {
  const { backend } = host
  const { step: named, limit } = checkOptions('openBatches()', queryShape, query)
  const found: ListedBatch[] = []
  for (const { name: step, open } of named === undefined ? batchSteps(host) : [batchStep(host, named)]) {
    const isWanted = ({ partition }: Shard): boolean =>
      ofTasks?.some((task) => task.stage === open.stage && task.partition === partition) ?? true
    const firsts = (await shardsOf(host, open)).filter(isWanted).map(async (shard) => {
      const deadlines = await backend.readDeadlines(
        { ...shard, name: deadlinesName(step, 'max-wait') },
        undefined,
        limit,
      )
      return deadlines.map((deadline) => ({ ...deadline, subKey: '', shard }))
    })
    const oldest = (await Promise.all(firsts))
      .flat()
      .sort((a, b) => a.dueAt - b.dueAt)
      .slice(0, limit)
    const pages = [...Map.groupBy(oldest, ({ shard }) => shard)].map(async ([shard, keys]) =>
      liveItems(host, shard, await backend.readRows(shard, keys)),
    )
    for (const { key, value } of (await Promise.all(pages)).flat())
      found.push({ step, key: key as string, ...toOpenBatch(value) })
  }
  return found.sort((a, b) => a.openedAt - b.openedAt).slice(0, limit)
}

export async function sealedBatch(
  host: AdminHost,
  { sealed }: BatchStep,
  key: string | number,
  id: string,
): Promise<SealedBatch | undefined> {
  const [found] = await findInLedger(host, sealed, toKey(key), [toId(id)])
  return found?.value as SealedBatch | undefined
}

/** A sealed batch, with each item as it was sent. `items` is undefined once any has expired. */
export async function sentBatch(
  host: AdminHost,
  step: BatchStep,
  key: string,
  id: string,
): Promise<SealedBatch & { readonly items?: unknown[] }> {
  const sealed = await sealedBatch(host, step, key, id)
  if (!sealed) throw noSuchBatch(step, id)
  const items = (await findInLedger(host, step.items, key, sealed.itemIds)).map(
    (found) => found?.value as Item<unknown> | undefined,
  )
  if (!items.every((item): item is Item<unknown> => item?.[0] === id)) return sealed
  return { ...sealed, items: items.map(([, , latest, ...sent]) => (sent.length > 0 ? sent[0] : latest)) }
}

export function noSuchBatch({ name }: BatchStep, id: string): ConfigError {
  return new ConfigError(
    'NO_SUCH_BATCH',
    `Step "${name}" remembers no sealed batch ${JSON.stringify(id)}. Check the id and the key.`,
  )
}

export async function resendBatch(
  host: AdminHost,
  step: BatchStep,
  given: string | number,
  id: string,
  options: ChangeOptions,
): Promise<Change> {
  checkOptions('resend()', changeShape, options)
  const key = toKey(given)
  const { itemIds, items, ...head } = await sentBatch(host, step, key, id)
  if (!items)
    throw new ConfigError(
      'BATCH_EXPIRED',
      `Some items of batch ${id} are past their retention, so it cannot be rebuilt.`,
    )
  const batch: Batch<unknown> = { ...head, items }
  const [{ partition }] = await Array.fromAsync(readKey(host, step.sealed, key, id))
  const statement = [
    `Sends batch ${id} of ${JSON.stringify(key)} again, with the same id and its ${itemIds.length} items as they were first sent.`,
  ]
  return change(host, 'batch resend', statement, options, () =>
    sendCommands(host, [
      { kind: 'release', stage: step.stage.name, partition, step: step.name, key, value: encodeUnbounded(batch) },
    ]),
  )
}

export async function flush(
  host: AdminHost,
  named: string | undefined,
  given: string | number,
  options: ChangeOptions,
): Promise<Change> {
  checkOptions('flush()', changeShape, options)
  const key = toKey(given)
  const flushable = stepsOf(host, ['batch', 'inOrder']).filter(({ waiting }) => waiting)
  const { name: step, kind, stage } = pick(flushable, 'batch or contiguous inOrder step', named)
  const open = kind === 'batch' ? await openBatch(host, batchStep(host, step), key) : undefined
  const what =
    kind !== 'batch'
      ? 'Gives up the first gap'
      : open
        ? `Seals batch ${open.id}, with ${open.count} items,`
        : 'Seals the open batch, of which there is none now,'
  const order = { kind: 'fire', stage: stage.name, step, punctuator: 'manual', key } as const
  const commands = (await partitionsFor(host, stage, key)).map((partition) => ({ ...order, partition }))
  return change(host, 'flush', [`${what} of ${JSON.stringify(key)} in step "${step}".`], options, () =>
    sendCommands(host, commands, 'FLUSH_WAITING'),
  )
}
