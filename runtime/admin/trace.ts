import { z } from 'zod'
import { toId, toKey } from '../../core/key.ts'
import { checkOptions } from '../../core/options.ts'
import type { Item, SealReason } from '../../processors/batch/batch-state.ts'
import { type DeadLetter, idPages, type LetterFilter, UNRESOLVED } from '../../state/dead-letter.ts'
import { BlockReader } from '../../state/ledger/block.ts'
import { scanBlocks } from '../../state/ledger/scan-blocks.ts'
import type { AdminHost } from './admin-host.ts'
import { type BatchStep, batchSteps, openBatch, sealedBatch } from './batches.ts'
import { stepsOf } from './locate.ts'
import { findInLedger, type StoredItem, shardsOf, storeOf } from './state-queries.ts'
import type { StoreInfo } from './stores.ts'

const MOST_LETTERS = 100

/** What one step knows of an id under one key. */
export interface Sighting {
  readonly step: string
  readonly key: string
  /** `cancelled` was never sent. `seen` is all that `deduplicate` knows. */
  readonly state: 'pending' | 'sent' | 'amended' | 'cancelled' | 'seen'
  readonly version?: number
  /** Its newest record. */
  readonly value?: unknown
  readonly batchId?: string
  /** While it is pending: when its batch is sealed if nothing changes. */
  readonly dueAt?: number
  readonly sealedAt?: number
  readonly reason?: SealReason
}

export interface Trace {
  readonly sightings: readonly Sighting[]
  /** The first 100 whose key or value has the id as a whole word. Given a key, resolved ones are left out. */
  readonly deadLetters: readonly DeadLetter[]
}

const traceShape = z.strictObject({
  id: z.union([z.string().min(1), z.int()]),
  key: z.union([z.string(), z.int()]).optional(),
})

/** Reads the whole ledger. */
export async function keysHolding(host: AdminHost, store: StoreInfo, id: string): Promise<string[]> {
  const keys = new Set<string>()
  const wanted = Buffer.from(id)
  const shards = await shardsOf(host, store)
  let blocks = 0
  for (const shard of shards) {
    for await (const { bytes } of scanBlocks(host.backend, shard)) {
      host.onProgress?.(
        `${store.name}: ${++blocks} blocks searched, in partition ${shard.partition + 1} of ${shards.length}`,
      )
      if (!bytes.includes(wanted)) continue
      const block = new BlockReader(bytes)
      for (const key of block.keys()) if (block.section(key).includes(wanted) && block.find(key, id)) keys.add(key)
    }
  }
  return [...keys]
}

export async function trace(
  host: AdminHost,
  given: string | number,
  options: { readonly key?: string | number },
): Promise<Trace> {
  const checked = checkOptions('trace()', traceShape, { ...options, id: given })
  const id = toId(given)
  async function* remembered(store: StoreInfo): AsyncGenerator<StoredItem & { key: string }> {
    for (const key of checked.key === undefined ? await keysHolding(host, store, id) : [toKey(checked.key)]) {
      const [item] = await findInLedger(host, store, key, [id])
      if (item) yield { ...item, key }
    }
  }
  const sightings: Sighting[] = []
  for (const { name: step, stores } of stepsOf(host, ['deduplicate'])) {
    for await (const { key } of remembered(storeOf(host, 'ledger', stores[0])))
      sightings.push({ step, key, state: 'seen' })
  }
  for (const step of batchSteps(host)) {
    for await (const item of remembered(step.items)) sightings.push(await inBatch(host, step, item))
  }
  return {
    sightings,
    deadLetters: await lettersWith(host, id, checked.key === undefined ? undefined : [...UNRESOLVED, 'parked']),
  }
}

async function inBatch(
  host: AdminHost,
  step: BatchStep,
  { key, version, value: item }: StoredItem & { key: string },
): Promise<Sighting> {
  const [batchId, , value, ...sent] = item as Item<unknown>
  const known = { step: step.name, key, version, value }
  if (batchId === null) return { ...known, state: 'cancelled' }
  const open = await openBatch(host, step, key)
  if (open?.id === batchId) return { ...known, state: 'pending', batchId, dueAt: open.dueAt }
  const { sealedAt, reason } = (await sealedBatch(host, step, key, batchId)) ?? {}
  return { ...known, state: sent.length > 0 ? 'amended' : 'sent', batchId, sealedAt, reason }
}

async function lettersWith(
  { backend: { deadLetters }, onProgress }: AdminHost,
  id: string,
  states: LetterFilter['states'],
): Promise<DeadLetter[]> {
  onProgress?.('Searching the dead letters')
  const found = new Map<number, DeadLetter>()
  for (const text of new Set([id, JSON.stringify(id).slice(1, -1)])) {
    for await (const ids of idPages(deadLetters, { states, contains: Buffer.from(text) }, MOST_LETTERS)) {
      for (const letter of await deadLetters.read({ ids }, 0, MOST_LETTERS)) {
        if ([letter.key, letter.value].some((bytes) => hasWord(String(bytes ?? ''), text))) found.set(letter.id, letter)
      }
      if (found.size >= MOST_LETTERS) break
    }
  }
  return [...found.values()].slice(0, MOST_LETTERS)
}

function hasWord(text: string, word: string): boolean {
  for (let at = text.indexOf(word); at >= 0; at = text.indexOf(word, at + 1)) {
    if (!/[\p{L}\p{N}_-]/u.test(text.charAt(at - 1) + text.charAt(at + word.length))) return true
  }
  return false
}
