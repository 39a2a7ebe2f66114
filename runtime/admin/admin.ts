import { z } from 'zod'
import { checkOptions } from '../../core/options.ts'
import type { OpenBatch, SealedBatch } from '../../processors/batch/batch-state.ts'
import type { RecordedChange } from '../../state/backend.ts'
import type { DeadLetter } from '../../state/dead-letter.ts'
import type { LedgerStore, MapStore, Store, WindowStore } from '../../state/stores.ts'
import { type Choice, type StoppedTask, stoppedTasks } from '../instance/stops.ts'
import type { BusyKey } from '../task/traffic-reports.ts'
import type { AdminHost } from './admin-host.ts'
import {
  type BatchQuery,
  batchStep,
  flush,
  type ListedBatch,
  openBatch,
  openBatches,
  resendBatch,
  sealedBatch,
} from './batches.ts'
import { busyKeys } from './busy-keys.ts'
import type { Change, ChangeOptions } from './change.ts'
import {
  type DeadLetterFilter,
  type DeadLetterQuery,
  discard,
  listDeadLetters,
  type RedriveOptions,
  type RedriveOutcome,
  redrive,
} from './dead-letters.ts'
import { type FoundWindow, readWindows, type WindowQuery } from './read-windows.ts'
import { reconcile } from './reconcile.ts'
import type { Reconciliation, TimeRange } from './reconciliation.ts'
import { type ResolveOptions, resolve } from './resolve.ts'
import { endShedding, type Sheddable, type ShedOptions, shed } from './shed.ts'
import { type SkipOptions, skip } from './skip.ts'
import { readKey, type StoredItem, scanStore, storeOf, upgradedValue } from './state-queries.ts'
import { type AppStatus, readStatus } from './status.ts'
import { type PauseOptions, pause, type ResumeOptions, resume, steerBreaker } from './steering.ts'
import { findStore, listStores, type StoreInfo } from './stores.ts'
import { type Trace, trace } from './trace.ts'

/** Works through MySQL, so it answers for every instance of the app, as of their last checkpoints. */
export interface Admin {
  /** Each task's owner, lag and state. It answers without Kafka too, and says so. */
  status(): Promise<AppStatus>
  /** What the `batch` and `deduplicate` steps and the dead letters know of an id. With no key, it reads whole ledgers. */
  trace(id: string | number, options?: { readonly key?: string | number }): Promise<Trace>
  /** Oldest first. */
  openBatches(query?: BatchQuery): Promise<ListedBatch[]>
  /** The key's open batch in the named `batch` step. */
  pending(step: string, key: string | number): Promise<OpenBatch | undefined>
  /**
   * Seals the key's open batch in a `batch` step, or gives up its first gap in a contiguous `inOrder`. Resolves once the
   * key's owner has done so durably.
   */
  flush(step: string, key: string | number, options?: ChangeOptions): Promise<Change>
  /** A sealed batch, within the step's retention. */
  batch(step: string, key: string | number, id: string): Promise<SealedBatch | undefined>
  /** Has the key's owner pass a sealed batch on again, with its id and its items as first sent. */
  resend(step: string, key: string | number, id: string, options?: ChangeOptions): Promise<Change>
  stores(): Promise<StoreInfo[]>
  /** All that a store of any kind holds. It is no snapshot while the app runs. */
  export(store: string | { readonly name: string }): AsyncIterable<StoredItem>
  get<V>(store: Store<V>, key: string | number): Promise<V | undefined>
  /** In the byte order of their sub-keys. */
  entries<V>(store: MapStore<V>, key: string | number): AsyncIterable<[subKey: string, value: V]>
  /** Open windows and those still retained, each key's in order. */
  windows<V>(store: WindowStore<V>, query?: WindowQuery): AsyncIterable<FoundWindow<V>>
  find<V>(store: LedgerStore<V>, key: string | number, id: string | number): Promise<V | undefined>
  /** Oldest first. Those that are unresolved, unless the query names states or an id. */
  deadLetters(query?: DeadLetterQuery): AsyncIterable<DeadLetter>
  /** Runs the open letters that match again, and waits for that. `{}` matches all. */
  redrive(filter: DeadLetterFilter, options?: RedriveOptions): Promise<RedriveOutcome>
  /** Gives up the letters that match, and returns their number. What they held up goes on. */
  discard(filter: DeadLetterFilter, options?: ChangeOptions): Promise<number>
  /**
   * Pauses the sources of this priority and below, and their calls, on every instance within half a second. Their
   * records stay in Kafka.
   */
  shed(priority: Sheddable, options: ShedOptions): Promise<Change>
  endShedding(options?: ChangeOptions): Promise<Change>
  /** Resolves once the running tasks have stopped reading, and have checkpointed. */
  pause(options?: PauseOptions): Promise<Change>
  resume(options?: ResumeOptions): Promise<Change>
  /** An opened breaker stays open until it is closed. */
  breaker(dependency: string, action: 'open' | 'close', options?: ChangeOptions): Promise<Change>
  /** Passes over input without processing it. */
  skip(options: SkipOptions): Promise<Change>
  /** The tasks that a takeover has stopped. */
  stops(): Promise<StoppedTask[]>
  resolve(choice: Choice, options?: ResolveOptions): Promise<Change>
  /** What operators have changed, newest first. */
  history(limit?: number): Promise<RecordedChange[]>
  /** The busiest keys of the last few seconds, busiest first. */
  keys(): Promise<BusyKey[]>
  /** Checks the counts against each other, the stored state and Kafka's offsets. */
  reconcile(range?: TimeRange): Promise<Reconciliation>
}

export function createAdmin(hostOf: () => AdminHost | Promise<AdminHost>): Admin {
  async function* read(
    kind: StoreInfo['kind'],
    name: string,
    key: string | number,
    id?: string | number,
  ): AsyncGenerator<StoredItem> {
    const host = await hostOf()
    yield* readKey(host, storeOf(host, kind, name), key, id)
  }
  const using = async <T>(work: (host: AdminHost) => Promise<T>): Promise<T> => work(await hostOf())

  return {
    status: () => using(readStatus),
    trace: (id, options = {}) => using((host) => trace(host, id, options)),
    openBatches: (query = {}) => using((host) => openBatches(host, query)),
    pending: (step, key) => using((host) => openBatch(host, batchStep(host, step), key)),
    flush: (step, key, options = {}) => using((host) => flush(host, step, key, options)),
    batch: (step, key, id) => using((host) => sealedBatch(host, batchStep(host, step), key, id)),
    resend: (step, key, id, options = {}) =>
      using((host) => resendBatch(host, batchStep(host, step), key, id, options)),
    stores: () => using(listStores),
    find: async ({ name }, key, id) => (await Array.fromAsync(read('ledger', name, key, id)))[0]?.value as never,
    deadLetters: (query = {}) => listDeadLetters(hostOf, query),
    redrive: (filter, options = {}) => using((host) => redrive(host, filter, options)),
    discard: (filter, options = {}) => using((host) => discard(host, filter, options)),
    shed: (priority, options) => using((host) => shed(host, priority, options)),
    endShedding: (options = {}) => using((host) => endShedding(host, options)),
    pause: (options = {}) => using((host) => pause(host, options)),
    resume: (options = {}) => using((host) => resume(host, options)),
    breaker: (dependency, action, options = {}) => using((host) => steerBreaker(host, dependency, action, options)),
    skip: (options) => using((host) => skip(host, options)),
    stops: () => using(({ backend }) => stoppedTasks(backend)),
    resolve: (choice, options = {}) => using((host) => resolve(host, choice, options)),
    history: (limit = 100) =>
      using(({ backend }) => backend.readChanges(checkOptions('history()', z.int().min(1), limit))),
    keys: () => using(busyKeys),
    reconcile: (range = {}) => using((host) => reconcile(host, range)),

    async get<V>(store: Store<V>, key: string | number) {
      const [item] = await Array.fromAsync(read('value', store.name, key))
      return item && upgradedValue<V>(store, item)
    },

    async *entries<V>(store: MapStore<V>, key: string | number) {
      for await (const item of read('map', store.name, key))
        yield [item.id ?? '', upgradedValue(store, item)] as [string, V]
    },

    async *windows(store, query = {}) {
      yield* readWindows(await hostOf(), store, query)
    },

    async *export(store) {
      const host = await hostOf()
      const found = await findStore(host, typeof store === 'string' ? store : store.name)
      for await (const page of scanStore(host, found)) yield* page
    },
  }
}
