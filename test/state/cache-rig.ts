import { VirtualClock } from '../../core/virtual-clock.ts'
import type { StateChanges, StateReader } from '../../state/backend.ts'
import { IdHasher } from '../../state/ledger/id-hasher.ts'
import type { TailLimits } from '../../state/ledger/ledger-cache.ts'
import { MemoryBackend } from '../../state/memory/memory-backend.ts'
import type { AnyStore } from '../../state/stores.ts'
import { TaskState } from '../../state/task-state.ts'

const START = Date.UTC(2027, 0, 1)
export const hasher = new IdHasher(Buffer.from('a secret of 16 b'))
const TASK = { stage: 'main', partition: 0 }

/** `MILLRACE_TEST_EFFORT=50` runs fifty times as many cases. */
export function runs(count: number): { seed: number; numRuns: number } {
  return { seed: 2027, numRuns: count * Number(process.env.MILLRACE_TEST_EFFORT ?? 1) }
}

interface Setup {
  readonly stores?: readonly AnyStore[]
  readonly deadlines?: readonly string[]
  readonly tailLimits?: TailLimits
}

/** One task's state on the memory backend. The test decides when a cut is committed and when it is acknowledged. */
export class CacheRig {
  readonly backend = new MemoryBackend(new VirtualClock(START))
  state!: TaskState
  now = START
  /** The backend's read methods, as they were called. */
  reads: string[] = []
  /** Lands the cut in flight after this many more reads have seen the backend, but before the last one returns. */
  landAfterReads = Number.POSITIVE_INFINITY
  readonly #setup: Setup
  #checkpoint = 0
  #flight: { changes: StateChanges; onCommit: (() => void) | undefined; committed: boolean } | undefined

  private constructor(setup: Setup) {
    this.#setup = setup
  }

  static async open(setup: Setup): Promise<CacheRig> {
    const rig = new CacheRig(setup)
    const { stores = [], deadlines = [] } = setup
    const rows = stores.filter(({ kind }) => kind !== 'ledger').map(({ name }) => name)
    await rig.backend.register({
      expiring: [],
      tables: [],
      resolvedMs: Infinity,
      rows,
      deadlines,
      ledgers: stores.filter(({ kind }) => kind === 'ledger'),
    })
    await rig.backend.claim([TASK], { token: 'owner', transactionalId: 'owner' })
    await rig.reopen()
    return rig
  }

  /** Loses whatever was not committed. */
  async reopen(): Promise<void> {
    this.#flight = undefined
    const options = { stores: [], deadlines: [], ...this.#setup }
    this.state = await TaskState.open({ ...options, reader: this.#reader(), partition: 0, hasher, now: this.now })
  }

  /** Loads until `ready`. */
  async until(ready: () => boolean): Promise<void> {
    for (let loads = 0; !ready(); loads++) {
      const load = this.state.load()
      if (!load || loads > 1000) throw new Error('Loading gets no closer.')
      await load
    }
  }

  /** Lands the cut before it first. */
  async cut(onCommit?: () => void): Promise<StateChanges> {
    await this.land()
    const changes = this.state.cut(this.now)
    this.#flight = { changes, onCommit, committed: false }
    return changes
  }

  async commit(): Promise<void> {
    const flight = this.#flight
    if (!flight || flight.committed) return
    flight.committed = true
    const claim = { ...TASK, token: 'owner', checkpoint: this.#checkpoint++ }
    const state = flight.changes
    await this.backend.commit([
      { claim, progress: '{}', state, outbox: [], deadLetters: [], resolutions: [], commands: [] },
    ])
    flight.onCommit?.()
  }

  /** Commits the cut in flight and acknowledges it. */
  async land(): Promise<void> {
    await this.commit()
    if (this.#flight) this.state.acknowledge()
    this.#flight = undefined
  }

  async checkpoint(): Promise<StateChanges> {
    const changes = await this.cut()
    await this.land()
    return changes
  }

  #reader(): StateReader {
    return new Proxy(this.backend, {
      get:
        (backend, method: keyof StateReader) =>
        async (...values: unknown[]) => {
          this.reads.push(method)
          const result = await Reflect.apply(backend[method], backend, values)
          if (--this.landAfterReads === 0) await this.land()
          return result
        },
    })
  }
}
