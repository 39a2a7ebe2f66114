import { FencedError } from '../../core/errors.ts'
import { MIB } from '../../core/units.ts'
import type { Shard, StateReader } from '../backend.ts'
import { Journal } from '../journal.ts'
import { BlockReader } from './block.ts'
import type { Entry } from './entry.ts'
import type { IdHasher } from './id-hasher.ts'
import type { Location } from './index-entries.ts'
import { LedgerCache } from './ledger-cache.ts'
import { UNKNOWN } from './run-list.ts'
import { scanBlocks } from './scan-blocks.ts'

const ATTEMPTS = 3
const CACHE_BYTES = 128 * MIB

export interface LedgerItem {
  readonly key: string
  readonly id: string
  readonly version: number | undefined
  readonly value: unknown
}

export interface LedgerSource {
  readonly reader: StateReader
  readonly shard: Shard
  readonly retentionMs: number
  readonly hasher: IdHasher
  readonly now: number
}

function toItem(key: string, { id, version }: Entry, value: unknown): LedgerItem {
  return { key, id, version: Number.isNaN(version) ? undefined : version, value }
}

/** Reads one shard of a ledger for someone who does not own it, while its owner may be writing. */
export class LedgerReader {
  readonly #source: LedgerSource
  readonly #onlyKey: string | undefined
  #ledger: LedgerCache | undefined

  /** Naming the one key that will be asked about makes the first answer sooner. */
  constructor(source: LedgerSource, onlyKey?: string) {
    this.#source = source
    this.#onlyKey = onlyKey
  }

  find(key: string, ids: readonly string[]): Promise<(LedgerItem | undefined)[]> {
    const { now } = this.#source
    return this.#read(async (ledger) => {
      const probes = ids.map((id) => ledger.probe(key, id, Number.NaN))
      while (probes.filter((probe) => !ledger.want(probe, now)).length > 0) await ledger.load()
      return probes.map((probe) => {
        const found = ledger.locate(probe, now) as Location | undefined
        const entry = found && ledger.entryOf(probe, found)
        return entry && toItem(key, entry, ledger.read(entry))
      })
    })
  }

  pending(key: string): Promise<LedgerItem[]> {
    return this.#read(async (ledger) => {
      while (!ledger.pending.wantEntries(key)) await ledger.load()
      return ledger.pending.entries(key).map((entry) => toItem(key, entry, ledger.read(entry)))
    })
  }

  /** The newest entry of each id, a block at a time. An id that is written meanwhile may come twice. */
  async *scan(): AsyncGenerator<LedgerItem[]> {
    const { reader, shard, now } = this.#source
    const overdue = new Set<string>()
    for await (const { id: blockId, bytes, codec } of scanBlocks(reader, shard)) {
      const block = new BlockReader(bytes)
      yield await this.#read(async (ledger) => {
        const wanted = [...block.keys()].flatMap((key) =>
          [...new Map(block.indexed(key).map((entry) => [entry.id, entry])).values()].map((entry) => ({
            entry,
            probe: ledger.probe(key, entry.id, Number.NaN),
          })),
        )
        if (ledger.bytes > CACHE_BYTES) ledger.shrink(CACHE_BYTES / 2, true)
        while (wanted.filter(({ probe }) => ledger.locate(probe, now) === UNKNOWN).length > 0) await ledger.load()
        return wanted.flatMap(({ entry, probe }) => {
          const found = ledger.locate(probe, now) as Location | undefined
          if (!probe.entry) return found?.block === blockId ? toItem(probe.key, entry, codec.unpack(entry)) : []
          // It is past its retention, and was found only because it is still pending.
          const name = JSON.stringify([probe.key, probe.id])
          return overdue.size < overdue.add(name).size ? toItem(probe.key, probe.entry, ledger.read(probe.entry)) : []
        })
      })
    }
  }

  /** The owner may merge the index away under it. */
  async #read<T>(work: (ledger: LedgerCache) => Promise<T>): Promise<T> {
    const { reader, shard, retentionMs, hasher, now } = this.#source
    for (let attempt = 1; ; attempt++) {
      const host = { reader, shard, journal: new Journal() }
      this.#ledger ??= await LedgerCache.open(host, retentionMs, hasher, now, undefined, this.#onlyKey)
      try {
        return await work(this.#ledger)
      } catch (error) {
        if (!(error instanceof FencedError) || attempt === ATTEMPTS) throw error
        this.#ledger = undefined
      }
    }
  }
}
