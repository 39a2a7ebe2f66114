import { randomUUID } from 'node:crypto'
import { DAY_MS } from '../../core/units.ts'
import {
  type Backend,
  BLOCK_IDS_PER_MS,
  type Block,
  type Catalog,
  type Claim,
  type Deadline,
  type LedgerWrites,
  type Row,
  type RowKey,
  type Shard,
  type TaskCheckpoint,
  type Writes,
} from '../../state/backend.ts'
import type { NewDeadLetter } from '../../state/dead-letter.ts'

export const RETENTION_MS = 2 * DAY_MS
export const CATALOG: Catalog = {
  rows: ['counts'],
  expiring: [{ name: 'counts', retentionMs: Infinity }],
  tables: [],
  resolvedMs: DAY_MS,
  deadlines: ['flush'],
  ledgers: [{ name: 'orders', retentionMs: RETENTION_MS }],
}
export const COUNTS: Shard = { name: 'counts', partition: 0 }
export const FLUSH: Shard = { name: 'flush', partition: 0 }
export const ORDERS: Shard = { name: 'orders', partition: 0 }

/** What a checkpoint writes under the names of `CATALOG`. */
export interface Changes extends Partial<Omit<TaskCheckpoint, 'claim' | 'state'>> {
  readonly rows?: Partial<Writes<Row, RowKey>>
  readonly deadlines?: Partial<Writes<Deadline, string>>
  readonly blocks?: LedgerWrites['blocks']
  readonly pages?: LedgerWrites['pages']
  readonly runs?: Partial<LedgerWrites['runs']>
  readonly pending?: Partial<LedgerWrites['pending']>
}

export function checkpoint(claim: Claim, changes: Changes = {}): TaskCheckpoint {
  const { rows, deadlines, blocks = [], pages = [], runs, pending, ...rest } = changes
  const none = { put: [], remove: [] }
  const ledger = { blocks, pages, runs: { ...none, ...runs }, pending: { ...none, ...pending } }
  const state = {
    rows: new Map([['counts', { ...none, ...rows }]]),
    deadlines: new Map([['flush', { ...none, ...deadlines }]]),
    ledgers: new Map([['orders', ledger]]),
  }
  return { claim, state, progress: '{}', outbox: [], deadLetters: [], resolutions: [], commands: [], ...rest }
}

export interface OwnedTask {
  /** Moves on with each commit. */
  claim: Claim
  commit(changes?: Changes): Promise<void>
}

export async function own(backend: Backend, partition = 0, stage = 'main'): Promise<OwnedTask> {
  const token = randomUUID()
  const [stored] = await backend.claim([{ stage, partition }], { token, transactionalId: `tx-${token}` })
  const task: OwnedTask = {
    claim: { stage, partition, token, checkpoint: stored.checkpoint },
    async commit(changes) {
      await backend.commit([checkpoint(task.claim, changes)])
      task.claim = { ...task.claim, checkpoint: task.claim.checkpoint + 1 }
    },
  }
  return task
}

export function row(key: string, value = '1', subKey = '', expiresAt = Number.POSITIVE_INFINITY): Row {
  return { key, subKey, value, expiresAt }
}

export function blockAt(time: number, bytes: Buffer = Buffer.from(`cut at ${time}`)): Block {
  return { id: Math.floor(time) * BLOCK_IDS_PER_MS, bytes }
}

export function deadLetter(fields: Partial<NewDeadLetter> = {}): NewDeadLetter {
  const origin = { topic: 'requests', partition: 3, offset: 2 ** 40 }
  const record = { timestamp: -1, key: null, value: null, headers: [] }
  return {
    step: 'parse',
    code: 'BAD_JSON',
    error: 'Không hợp lệ',
    failedAt: 1234.5,
    origin,
    ...record,
    state: 'open',
    attempts: 0,
    turn: 0,
    ...fields,
  }
}

export async function startOfToday(backend: Backend): Promise<number> {
  return Math.floor((await backend.now()) / DAY_MS) * DAY_MS
}
