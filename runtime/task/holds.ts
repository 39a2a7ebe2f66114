import { type Bytes, shortHash } from '../../core/bytes.ts'
import { StopError } from '../../core/errors.ts'
import { MAX_HELD_KEYS } from '../../core/limits.ts'
import { MIB } from '../../core/units.ts'
import { type DeadLetter, type DeadLetterStore, type LetterState, UNRESOLVED } from '../../state/dead-letter.ts'
import type { TaskId } from '../../state/task-id.ts'
import type { ErrorPolicy } from '../../topology/step.ts'
import { keyBytes, type Placement } from '../placement.ts'
import type { Unit } from './unit.ts'

const WHOLE_TASK = 'task'
const PAGE = 2000
const PAGE_BYTES = 8 * MIB
const WAY_OUT = 'See "millrace dead-letters list", then redrive or discard.'

/** What a dead letter with these key bytes would hold up. */
export function holdOf(policy: ErrorPolicy, key: Bytes | null): string | undefined {
  if (policy === 'stop') return WHOLE_TASK
  return policy === 'hold-key' && key !== null ? shortHash(key) : undefined
}

/** What a task's dead letters hold up, and which of them are its to act on. */
export class Holds {
  /** Letters may be due. The task then does nothing else until MySQL has all its work, and it has looked. */
  due: boolean
  readonly #policy: ErrorPolicy
  readonly #placement: Placement
  #held = new Set<string>()
  /** While due letters run, only what fails among them holds anything up. */
  #inForce = this.#held
  #lookAgain = false
  /** Otherwise all that is held only waits for its turn. */
  #hasFailed = false
  /** Until then it does not know what is held. */
  hasLooked: boolean

  constructor(policy: ErrorPolicy, placement: Placement, hasParked: boolean) {
    this.#policy = policy
    this.#placement = placement
    this.hasLooked = policy === 'dead-letter'
    this.due = policy !== 'dead-letter' || hasParked
  }

  get size(): number {
    return this.#held.size
  }

  /** The task reads no more input. */
  get full(): boolean {
    return this.#hasFailed && this.#held.size >= (this.#policy === 'stop' ? 1 : MAX_HELD_KEYS)
  }

  get problem(): StopError | undefined {
    if (!this.full) return undefined
    return this.#policy === 'stop'
      ? new StopError('STOPPED_ON_ERROR', `A record was dead-lettered, and onError is "stop". ${WAY_OUT}`)
      : new StopError('TOO_MANY_HELD_KEYS', `Dead letters hold ${MAX_HELD_KEYS} keys of this task. ${WAY_OUT}`)
  }

  /** Call it from time to time. Each call allows one page of redrives, so that input goes on between them. */
  offer(asked: boolean): void {
    this.due ||= asked || this.#lookAgain
  }

  /** What a dead letter of this key would hold up. */
  ofKey(key: string | null): string | undefined {
    return this.#ofBytes(key === null || this.#policy === 'dead-letter' ? null : keyBytes(this.#placement, key))
  }

  of(origin: Unit['origin']): string | undefined {
    if (origin.kind !== 'letter')
      return origin.kind === 'record' ? this.#ofBytes(origin.raw.key) : this.ofKey(origin.key)
    const { hold, key, origin: began } = origin.letter
    // One that goes into a step and has no hold is a table's row.
    if (hold !== undefined || 'as' in began) return hold
    return 'topic' in began ? this.#ofBytes(key) : this.ofKey(key?.toString() ?? null)
  }

  isHeld(hold: string | undefined): boolean {
    return hold !== undefined && this.#inForce.has(hold)
  }

  /** Punctuators fire for a held key too, but what they release waits. */
  mustWait({ origin }: Unit): boolean {
    if (this.#held.size === 0 || origin.kind === 'punctuation') return false
    if (origin.kind !== 'letter' || origin.letter.state === 'parked') return this.isHeld(this.of(origin))
    // A letter that held nothing must not overtake one that does.
    return origin.letter.hold === undefined && this.#held.has(this.of(origin) ?? '')
  }

  add(hold: string | undefined): void {
    if (hold === undefined) return
    this.#hasFailed = true
    this.#held.add(hold)
    this.#inForce.add(hold)
  }

  /** Gives `run` the next page of due letters. With no `run`, it only learns what is held. */
  async look(
    store: DeadLetterStore,
    task: TaskId,
    run?: (letters: readonly DeadLetter[]) => Promise<void>,
  ): Promise<void> {
    const readHolds = async (states: readonly LetterState[]): Promise<string[]> =>
      this.#policy === 'dead-letter' ? [] : store.readHolds(task, states)
    // In this order, a letter that is redriven between the two reads holds its key for too long, not too briefly.
    const open = await readHolds(['open'])
    const { letters, full } = run ? await store.readDue(task, PAGE, PAGE_BYTES) : { letters: [], full: true }
    const earlier = !full ? [] : this.hasLooked ? this.#held : await readHolds([...UNRESOLVED, 'parked'])
    this.#held = new Set([...open, ...earlier])
    this.hasLooked = true
    this.#hasFailed = open.length > 0
    this.#inForce = run ? new Set() : this.#held
    if (!run) return
    if (letters.length > 0) await run(letters)
    this.#inForce = this.#held
    this.#lookAgain = letters.length > 0
    // Parked records go before new input, which could otherwise park more than each page releases.
    this.due = full && letters.some(({ state }) => state === 'parked')
  }

  #ofBytes(key: Bytes | null): string | undefined {
    return holdOf(this.#policy, key)
  }
}
