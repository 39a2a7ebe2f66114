import type { Clock } from '../core/clock.ts'
import { sleep } from '../core/clock.ts'
import { ConfigError, UnavailableError } from '../core/errors.ts'
import { toKey } from '../core/key.ts'
import type { Partitioner } from '../core/partitioner.ts'
import { decodeValue } from '../core/stored-value.ts'
import { batchStores, type OpenBatch, type SealedBatch } from '../processors/batch/batch-state.ts'
import type { Backend, DeadLetter, TaskId } from '../state/backend.ts'
import { Journal } from '../state/journal.ts'
import type { Entry } from '../state/ledger/entry.ts'
import type { Location } from '../state/ledger/index-entries.ts'
import { LedgerCache } from '../state/ledger/ledger-cache.ts'
import type { AnyStore, Store } from '../state/stores.ts'
import { keyBytes, place } from './placement.ts'
import type { Plan, StagePlan } from './plan.ts'
import { readSetting } from './setup/settings.ts'
import { partitionerSetting } from './setup/stage-layout.ts'

const FLUSH_TIMEOUT_MS = 30_000
const FLUSH_POLL_MS = 100
const PAGE = 100

/** Works through MySQL, so it answers for every instance of the app, as of their last checkpoints. */
export interface Admin {
  /** The key's open batch in the named `batch` step. */
  pending(step: string, key: string | number): Promise<OpenBatch | undefined>
  /** Seals the key's open batch, if it has one. Resolves once its owner has done so durably. */
  flush(step: string, key: string | number): Promise<void>
  /** A sealed batch, within the step's retention. */
  batch(step: string, key: string | number, id: string): Promise<SealedBatch | undefined>
  get<V>(store: Store<V>, key: string | number): Promise<V | undefined>
  /** Oldest first. */
  deadLetters(filter?: { readonly step?: string; readonly key?: string }): AsyncIterable<DeadLetter>
}

export interface AdminHost {
  readonly plan: Plan
  readonly backend: Backend
  readonly clock: Clock
  /** Lets the owner see a command. A live app has only to wait. */
  awaitCommands?(): Promise<void>
}

export function createAdmin(hostOf: () => AdminHost): Admin {
  function stageWith(what: string, test: (stagePlan: StagePlan) => boolean): StagePlan {
    const found = [...hostOf().plan.stages.values()].find(test)
    if (!found) throw new ConfigError('NOT_IN_TOPOLOGY', `The topology has no ${what}.`)
    return found
  }

  function batchStage(step: string): StagePlan {
    return stageWith(`batch step named ${JSON.stringify(step)}`, ({ stage }) =>
      stage.processors.some(({ kind, name }) => kind === 'batch' && name === step),
    )
  }

  async function ownerOf({ stage, placement }: StagePlan, key: string): Promise<TaskId> {
    placement.partitioner ??= await readSetting<Partitioner>(hostOf().backend, partitionerSetting(stage.name))
    return { stage: stage.name, partition: place(placement, keyBytes(placement, key)) }
  }

  async function get<V>({ name }: Store<V>, given: string | number): Promise<V | undefined> {
    const { backend, clock } = hostOf()
    const key = toKey(given)
    const holds = ({ stage }: StagePlan): boolean =>
      stage.stores.some((store) => store.name === name && store.kind === 'value')
    const { partition } = await ownerOf(stageWith(`value store named "${name}"`, holds), key)
    const [row] = await backend.readRows({ name, partition }, [{ key, subKey: '' }])
    return row && row.expiresAt > clock.now() ? (decodeValue(row.value) as V) : undefined
  }

  return {
    get,

    async pending(step, key) {
      batchStage(step)
      const row = await get(batchStores(step, 'forever', true).open, key)
      if (!row) return undefined
      const { bound: _bound, ...open } = row
      return open
    },

    async flush(step, given) {
      const host = hostOf()
      const { backend, clock } = host
      const key = toKey(given)
      const id = await backend.addCommand({
        ...(await ownerOf(batchStage(step), key)),
        step,
        punctuator: 'manual',
        key,
      })
      const deadline = clock.now() + FLUSH_TIMEOUT_MS
      do {
        await (host.awaitCommands?.() ?? sleep(clock, FLUSH_POLL_MS))
        if (!(await backend.readCommands()).some((command) => command.id === id)) return
      } while (clock.now() < deadline && !host.awaitCommands)
      throw new UnavailableError(
        'FLUSH_WAITING',
        "The key's task is not running. The flush is stored, and happens when it is.",
      )
    },

    async batch(step, given, id) {
      const { backend, clock, plan } = hostOf()
      const key = toKey(given)
      const stagePlan = batchStage(step)
      const { name } = batchStores(step, 'forever', true).sealed
      const { retentionMs } = stagePlan.stage.stores.find((store) => store.name === name) as AnyStore
      const shard = { name, partition: (await ownerOf(stagePlan, key)).partition }
      const now = Math.floor(clock.now())
      const ledger = await LedgerCache.open(
        { reader: backend, shard, journal: new Journal() },
        retentionMs,
        plan.hasher,
        now,
      )
      const probe = ledger.probe(key, id, Number.NaN)
      while (!ledger.want(probe, now)) await ledger.load()
      const found = ledger.locate(probe, now) as Location | undefined
      return found && (ledger.read(ledger.entryOf(probe, found) as Entry) as SealedBatch)
    },

    async *deadLetters({ step, key } = {}) {
      const filter = { step, key: key === undefined ? undefined : Buffer.from(key) }
      for (let after = 0, full = true; full; ) {
        const page = await hostOf().backend.readDeadLetters(filter, after, PAGE)
        yield* page
        after = page.at(-1)?.id ?? after
        full = page.length === PAGE
      }
    },
  }
}
