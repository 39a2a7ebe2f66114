import { UnavailableError } from '../../core/errors.ts'
import { toKey } from '../../core/key.ts'
import { batchStores, type OpenBatch, type SealedBatch } from '../../processors/batch/batch-state.ts'
import type { DeadLetter } from '../../state/dead-letter.ts'
import type { LedgerStore, MapStore, Store } from '../../state/stores.ts'
import type { Host } from '../instance/host.ts'
import type { BusyKey } from '../traffic/reports.ts'
import { type AdminHost, awaitTasks, ownerOf, type PlacedStage, stageWith } from './admin-host.ts'
import { busyKeys } from './busy-keys.ts'
import {
  type DeadLetterFilter,
  type DeadLetterQuery,
  discard,
  listDeadLetters,
  type RedriveOptions,
  type RedriveOutcome,
  redrive,
} from './dead-letters.ts'
import { reconcile } from './reconcile.ts'
import type { Reconciliation, TimeRange } from './reconciliation.ts'
import { endShedding, type Sheddable, type ShedOptions, shed } from './shed.ts'
import { readEntries, readLedgerEntry, readValue } from './state-queries.ts'

/** Works through MySQL, so it answers for every instance of the app, as of their last checkpoints. */
export interface Admin {
  /** The key's open batch in the named `batch` step. */
  pending(step: string, key: string | number): Promise<OpenBatch | undefined>
  /**
   * Seals the key's open batch in a `batch` step, or gives up its first gap in a contiguous `inOrder`. Resolves once the
   * key's owner has done so durably.
   */
  flush(step: string, key: string | number): Promise<void>
  /** A sealed batch, within the step's retention. */
  batch(step: string, key: string | number, id: string): Promise<SealedBatch | undefined>
  get<V>(store: Store<V>, key: string | number): Promise<V | undefined>
  /** In the byte order of their sub-keys. */
  entries<V>(store: MapStore<V>, key: string | number): AsyncIterable<[subKey: string, value: V]>
  find<V>(store: LedgerStore<V>, key: string | number, id: string | number): Promise<V | undefined>
  /** Oldest first. Those that are unresolved, unless the query names states or an id. */
  deadLetters(query?: DeadLetterQuery): AsyncIterable<DeadLetter>
  /** Runs the open letters that match again, and waits for that. `{}` matches all. */
  redrive(filter: DeadLetterFilter, options?: RedriveOptions): Promise<RedriveOutcome>
  /** Gives up the letters that match, and returns their number. What they held up goes on. */
  discard(filter: DeadLetterFilter): Promise<number>
  /**
   * Pauses the sources of this priority and below, and their calls, on every instance within half a second. Their
   * records stay in Kafka.
   */
  shed(priority: Sheddable, options: ShedOptions): Promise<void>
  endShedding(): Promise<void>
  /** The busiest keys of the last few seconds, busiest first. */
  keys(): Promise<BusyKey[]>
  /** Checks the counts against each other, the stored state and Kafka's offsets. */
  reconcile(range?: TimeRange): Promise<Reconciliation>
}

export function adminHostOf({ plan, backend, transport, clock }: Host): AdminHost {
  return { app: plan.app, hasher: plan.hasher, stages: [...plan.stages.values()], backend, transport, clock }
}

function stageOf(host: AdminHost, step: string, kinds: readonly string[]): PlacedStage {
  return stageWith(host, `${kinds.join(' or contiguous ')} step named ${JSON.stringify(step)}`, ({ processors }) =>
    processors.some(({ kind, name, processor }) => kinds.includes(kind) && name === step && processor.waiting),
  )
}

export function createAdmin(hostOf: () => AdminHost): Admin {
  function storesOf(step: string): ReturnType<typeof batchStores> {
    stageOf(hostOf(), step, ['batch'])
    return batchStores(step, 'forever', true)
  }

  return {
    get: async (store, key) => readValue(hostOf(), store, key),
    entries: (store, key) => readEntries(hostOf(), store, key),
    find: async (store, key, id) => readLedgerEntry(hostOf(), store, key, id),
    batch: async (step, key, id) => readLedgerEntry(hostOf(), storesOf(step).sealed, key, id),
    deadLetters: (query = {}) => listDeadLetters(hostOf, query),
    redrive: async (filter, options = {}) => redrive(hostOf(), filter, options),
    discard: async (filter) => discard(hostOf(), filter),
    shed: async (priority, options) => void (await shed(hostOf(), priority, options)),
    endShedding: async () => endShedding(hostOf()),
    keys: async () => busyKeys(hostOf()),
    reconcile: async (range = {}) => reconcile(hostOf(), range),

    async pending(step, key) {
      const row = await readValue(hostOf(), storesOf(step).open, key)
      if (!row) return undefined
      const { bound: _bound, ...open } = row
      return open
    },

    async flush(step, given) {
      const host = hostOf()
      const { backend } = host
      const key = toKey(given)
      const task = await ownerOf(host, stageOf(host, step, ['batch', 'inOrder']), key)
      const id = await backend.addCommand({ ...task, step, punctuator: 'manual', key })
      const left = async (): Promise<number> => (await backend.readCommands()).filter((each) => each.id === id).length
      if (await awaitTasks(host, left)) return
      throw new UnavailableError(
        'FLUSH_WAITING',
        "The key's task is not running. The flush is stored, and happens when it is.",
      )
    },
  }
}
