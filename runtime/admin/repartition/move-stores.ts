import { decodeValue } from '../../../core/stored-value.ts'
import type { Deadline, Row, Shard } from '../../../state/backend.ts'
import { pagesOf } from '../../../state/pages.ts'
import { countName } from '../../task/tally.ts'
import { PAGE } from '../state-queries.ts'
import type { HeldTask } from '../stopped-app.ts'
import { type StoreInfo, storesIn } from '../stores.ts'
import { copyLedger } from './copy-ledger.ts'
import type { Move } from './move.ts'

export function isTemporary(name: string): boolean {
  return name.includes('~')
}

/** Each store is copied under another name, which then replaces it. A task store stays with its task. */
export async function moveStores(move: Move): Promise<void> {
  const { backend } = move.host
  for (const { name } of await backend.readNames()) if (isTemporary(name)) await backend.dropStore(name)
  // A run that has lost its claim must not touch the copies of the one that took over.
  const { token } = move.tasks[0].claim
  for (const store of storesIn(move.stage).filter(({ kind }) => kind !== 'task' && kind !== 'queue')) {
    const { name, kind, retentionMs } = store
    const [copy, old] = [`${name}~new-${token}`, `${name}~old-${token}`]
    const retained = [{ name: copy, retentionMs, like: name }]
    await backend.register({
      rows: kind === 'ledger' ? [] : [copy],
      expiring: kind !== 'ledger' && retentionMs < Infinity ? retained : [],
      ledgers: kind === 'ledger' ? retained : [],
      deadlines: [],
      tables: [],
      resolvedMs: Infinity,
    })
    await (kind === 'ledger' ? copyLedger : kind === 'deadlines' ? copyDeadlines : copyRows)(move, store, copy)
    await move.held.commit(move.tasks)
    await backend.renameStores([
      [name, old],
      [copy, name],
    ])
    await backend.dropStore(old)
  }
}

/** A page to a checkpoint. */
async function copyPages<T extends { readonly key: string }>(
  { host, held, tasks, ownerOf }: Move,
  name: string,
  read: (shard: Shard, last: T | undefined, size: number) => Promise<T[]>,
  write: (owner: HeldTask, put: T[]) => void,
): Promise<void> {
  let count = 0
  for (const {
    claim: { partition },
  } of tasks) {
    for await (const page of pagesOf<T>(4 * PAGE, (last, size) => read({ name, partition }, last, size))) {
      const byOwner = Map.groupBy(page, ({ key }) => ownerOf(key))
      for (const [owner, put] of byOwner) write(owner, put)
      await held.commit([...byOwner.keys()])
      count += page.length
      host.onProgress?.(`${name}: ${count} copied`)
    }
  }
}

function copyDeadlines(move: Move, { name }: StoreInfo, copy: string): Promise<void> {
  const { backend } = move.host
  return copyPages<Deadline>(move, name, backend.readDeadlines.bind(backend), ({ state }, put) =>
    state.deadlines.set(copy, { put, remove: [] }),
  )
}

/** The counts of waiting records follow the rows. */
async function copyRows(move: Move, { name }: StoreInfo, copy: string): Promise<void> {
  const {
    host: { backend },
    stage,
    tasks,
    held,
  } = move
  const step = stage.steps.find(({ waiting }) => waiting?.store === name)
  const field = step?.waiting?.field
  const waiting = new Map<HeldTask, number>()
  await copyPages<Row>(move, name, backend.scanRows.bind(backend), (owner, put) => {
    owner.state.rows.set(copy, { put, remove: [] })
    const sizes = put.map(({ value }) => (field ? Number(Object(decodeValue(value))[field] ?? 0) : 1))
    waiting.set(
      owner,
      sizes.reduce((sum, size) => sum + size, waiting.get(owner) ?? 0),
    )
  })
  if (!step) return
  const count = countName('waiting', step.name)
  for (const task of tasks) task.results.tally.add(count, (waiting.get(task) ?? 0) - (task.progress.counts[count] ?? 0))
  await held.commit(tasks)
}
