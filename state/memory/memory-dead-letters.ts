import {
  type DeadLetter,
  type DeadLetterStore,
  type DueLetters,
  type LetterFilter,
  type LetterState,
  type NewDeadLetter,
  type RESOLVED,
  UNRESOLVED,
} from '../dead-letter.ts'
import { type TaskId, taskName } from '../task-id.ts'

interface Stored {
  readonly letter: DeadLetter
  readonly turn: number
}

function matches(letter: DeadLetter, filter: LetterFilter): boolean {
  const { states, step = letter.step, code = letter.code, key, contains, task = letter } = filter
  const { failedBy = Infinity, attemptsBelow = Infinity } = filter
  return (
    (states?.includes(letter.state) ?? true) &&
    letter.step === step &&
    letter.code === code &&
    (key === undefined || letter.key?.equals(key) === true) &&
    (contains === undefined || [letter.key, letter.value].some((bytes) => bytes?.includes(contains))) &&
    taskName(letter) === taskName(task) &&
    letter.failedAt <= failedBy &&
    letter.attempts < attemptsBelow
  )
}

export class MemoryDeadLetters implements DeadLetterStore {
  readonly #now: () => number
  /** By id less one. A pruned letter leaves a hole. */
  #stored: (Stored | undefined)[] = []
  #idsByRow = new Map<string, number>()

  constructor(now: () => number) {
    this.#now = now
  }

  /** Those stored, and those pruned. */
  get total(): number {
    return this.#stored.length
  }

  restore(from: MemoryDeadLetters): void {
    this.#stored = [...from.#stored]
    this.#idsByRow = new Map(from.#idsByRow)
  }

  put({ stage, partition }: TaskId, { id = this.total + 1, turn, ...content }: NewDeadLetter): void {
    const old = this.#stored[id - 1]
    const { origin, timestamp, key, value, headers, patch } = old?.letter ?? { ...content, patch: undefined }
    const letter = {
      ...content,
      origin,
      timestamp,
      key,
      value,
      headers,
      patch,
      resolvedAt: undefined,
      id,
      stage,
      partition,
    }
    this.#stored[id - 1] = { letter, turn: old?.turn ?? turn }
    if (letter.row) this.#idsByRow.set(letter.row, id)
  }

  resolve(id: number, state: (typeof RESOLVED)[number]): void {
    const row = this.#stored[id - 1]?.letter.row
    this.#change(id, { state, resolvedAt: this.#now(), hold: undefined, row: undefined })
    if (row && this.#idsByRow.get(row) === id) this.#idsByRow.delete(row)
  }

  supersede(row: string): void {
    const id = this.#idsByRow.get(row)
    if (id) this.resolve(id, 'superseded')
  }

  discardAll(): void {
    for (const { id } of this.#select({ states: [...UNRESOLVED, 'parked'] })) this.resolve(id, 'discarded')
  }

  removeResolved(before: number): void {
    this.#stored = this.#stored.map((each) => ((each?.letter.resolvedAt ?? Infinity) <= before ? undefined : each))
  }

  async read(filter: LetterFilter, after: number, limit: number): Promise<DeadLetter[]> {
    return this.#select(filter, after, limit)
  }

  async readIds(filter: LetterFilter, after: number, limit: number): Promise<number[]> {
    return this.#select(filter, after, limit).map(({ id }) => id)
  }

  async count(filter: LetterFilter): Promise<Partial<Record<LetterState, number>>> {
    const byState = Map.groupBy(this.#select(filter), ({ state }) => state)
    return Object.fromEntries([...byState].map(([state, { length }]) => [state, length]))
  }

  async askRedrive(ids: readonly number[], patch?: Buffer): Promise<void> {
    for (const letter of this.#select({ ids, states: ['open'] })) {
      this.#change(letter.id, { state: 'redrive', patch: patch ?? letter.patch })
    }
  }

  async askDiscard(ids: readonly number[]): Promise<void> {
    for (const { id, hold } of this.#select({ ids, states: ['open', 'redrive'] })) {
      if (hold === undefined) this.resolve(id, 'discarded')
      else this.#change(id, { state: 'discard' })
    }
  }

  async readAsked(): Promise<TaskId[]> {
    const asked = this.#select({ states: ['redrive', 'discard'] })
    return [
      ...new Map(asked.map(({ stage, partition }) => [taskName({ stage, partition }), { stage, partition }])).values(),
    ]
  }

  async readDue(task: TaskId, limit: number): Promise<DueLetters> {
    const held = new Set(this.#select({ task, states: ['open'] }).map(({ hold }) => hold))
    const turnOf = ({ id }: DeadLetter): number => this.#stored[id - 1]?.turn ?? 0
    const due = this.#select({ task, states: ['redrive', 'discard', 'parked'] })
      .filter(({ state, hold }) => state !== 'parked' || hold === undefined || !held.has(hold))
      .sort((a, b) => turnOf(a) - turnOf(b))
    return { letters: due.slice(0, limit), full: due.length >= limit }
  }

  async readHolds(task: TaskId, states: readonly LetterState[]): Promise<string[]> {
    return [...new Set(this.#select({ task, states }).flatMap(({ hold }) => hold ?? []))]
  }

  #change(id: number, change: Partial<DeadLetter>): void {
    const old = this.#stored[id - 1]
    if (old) this.#stored[id - 1] = { ...old, letter: { ...old.letter, ...change } }
  }

  #select(filter: LetterFilter, after = 0, limit = Infinity): DeadLetter[] {
    const ids = filter.ids && [...new Set(filter.ids)].filter((id) => id > after).sort((a, b) => a - b)
    const page: DeadLetter[] = []
    for (let at = 0; at < (ids?.length ?? this.total - after) && page.length < limit; at++) {
      const letter = this.#stored[ids ? ids[at] - 1 : after + at]?.letter
      if (letter && matches(letter, filter)) page.push(letter)
    }
    return page
  }
}
