import type { DeadLetter, DeadLetterStore, DueLetters, LetterFilter, LetterState } from '../dead-letter.ts'
import type { TaskId } from '../task-id.ts'
import { resolveAs, updateLetters } from './dead-letter-writes.ts'
import type { Pool } from './pool.ts'
import { forList, group, limitTo, literal } from './sql.ts'

const SELECT_LETTERS = `SELECT id, stage, part, step, code, error, failed_at, origin, record_timestamp, record_key,
  record_value, headers, state, attempts, hold, row_hash, patch, resolved_at FROM millrace_dead_letters`
const BY_STATE = 'millrace_dead_letters FORCE INDEX (by_state)'

type Columns = [
  id: number,
  stage: Buffer,
  partition: number,
  step: Buffer,
  code: Buffer,
  error: Buffer,
  failedAt: number,
  origin: Buffer,
  timestamp: number,
  key: Buffer | null,
  value: Buffer | null,
  headers: Buffer,
  state: Buffer,
  attempts: number,
  hold: Buffer | null,
  row: Buffer | null,
  patch: Buffer | null,
  resolvedAt: number | null,
]

/** Each read picks the ids first: the server runs out of sort memory on rows with large values. */
export class MysqlDeadLetters implements DeadLetterStore {
  readonly #pool: Pool
  readonly #ofApp: string

  constructor(pool: Pool, app: string) {
    this.#pool = pool
    this.#ofApp = `app = ${literal(app)}`
  }

  async read(filter: LetterFilter, after: number, limit: number): Promise<DeadLetter[]> {
    return this.#readWhole(await this.readIds(filter, after, limit))
  }

  async readIds(filter: LetterFilter, after: number, limit: number): Promise<number[]> {
    const { states, ids, key, task } = filter
    const select = (hint: string, some: LetterFilter): string =>
      `SELECT id FROM millrace_dead_letters ${hint} WHERE ${this.#where(some)} AND id > ${literal(after)} ORDER BY id ${limitTo(limit)}`
    // State by state, so that a few open letters are not looked for among many resolved ones.
    const queries =
      states && !ids && !key && !task
        ? [...new Set(states)].map((state) => select('FORCE INDEX (by_age)', { ...filter, states: [state] }))
        : [select('IGNORE INDEX (by_state)', filter)]
    const found = (await this.#pool.select<[number]>(...queries)).flat()
    return [...new Set(found)].sort((a, b) => a - b).slice(0, limit)
  }

  async count(filter: LetterFilter): Promise<Partial<Record<LetterState, number>>> {
    const rows = await this.#pool.select<[Buffer, number]>(
      `SELECT state, COUNT(*) FROM millrace_dead_letters WHERE ${this.#where(filter)} GROUP BY state`,
    )
    return Object.fromEntries(rows)
  }

  async askRedrive(ids: readonly number[], patch?: Buffer): Promise<void> {
    const set = `state = 'redrive', patch = COALESCE(${literal(patch)}, patch)`
    await this.#pool.run(updateLetters(ids, set, this.#where({ states: ['open'] })))
  }

  async askDiscard(ids: readonly number[]): Promise<void> {
    const waits = this.#where({ states: ['open', 'redrive'] })
    await this.#pool.run([
      ...updateLetters(ids, resolveAs('discarded'), `${waits} AND hold IS NULL`),
      ...updateLetters(ids, "state = 'discard'", waits),
    ])
  }

  async readAsked(): Promise<TaskId[]> {
    const rows = await this.#pool.select<[Buffer, Buffer, number]>(
      `SELECT DISTINCT state, stage, part FROM ${BY_STATE} WHERE ${this.#where({ states: ['redrive', 'discard'] })}`,
    )
    return rows.map(([, stage, partition]) => ({ stage: stage.toString(), partition }))
  }

  async readDue(task: TaskId, limit: number, maxBytes: number): Promise<DueLetters> {
    const size = 'LENGTH(headers) + COALESCE(LENGTH(record_value), 0) + COALESCE(LENGTH(patch), 0)'
    const first = (state: LetterState, condition = 'TRUE'): string =>
      `(SELECT id, turn, ${size} FROM ${BY_STATE} WHERE ${this.#where({ task, states: [state] })} AND ${condition}
      ORDER BY turn, id ${limitTo(limit)})`
    const free = `(hold IS NULL OR hold NOT IN (${this.#selectHolds(task, ['open'])}))`
    // One statement, so that no letter changes its state between the parts.
    const rows = await this.#pool.select<number[]>(
      `${first('redrive')} UNION ALL ${first('discard')} UNION ALL ${first('parked', free)}
      ORDER BY turn, id ${limitTo(limit)}`,
    )
    const [page = []] = group(rows, ([, , bytes]) => bytes, maxBytes)
    return {
      letters: await this.#readWhole(page.map(([id]) => id)),
      full: rows.length === limit || page.length < rows.length,
    }
  }

  async readHolds(task: TaskId, states: readonly LetterState[]): Promise<string[]> {
    return (await this.#pool.select<[Buffer]>(this.#selectHolds(task, states))).map(String)
  }

  #selectHolds(task: TaskId, states: readonly LetterState[]): string {
    return `SELECT DISTINCT hold FROM ${BY_STATE} WHERE ${this.#where({ task, states })} AND hold IS NOT NULL`
  }

  #where({ states, ids, step, code, key, contains, task, failedBy, attemptsBelow }: LetterFilter): string {
    const tests = {
      'step =': step,
      'code =': code,
      'record_key =': key,
      'stage =': task?.stage,
      'part =': task?.partition,
      'failed_at <=': failedBy,
      'attempts <': attemptsBelow,
    }
    const lists = { state: states, id: ids }
    return [
      this.#ofApp,
      ...(contains ? [`(LOCATE(${literal(contains)}, record_key) OR LOCATE(${literal(contains)}, record_value))`] : []),
      ...Object.entries(tests).flatMap(([test, value]) => (value === undefined ? [] : `${test} ${literal(value)}`)),
      ...Object.entries(lists).flatMap(([column, list]) =>
        list === undefined ? [] : list.length === 0 ? 'FALSE' : `${column} IN (${list.map(literal).join()})`,
      ),
    ].join(' AND ')
  }

  /** In the order given. */
  async #readWhole(ids: readonly number[]): Promise<DeadLetter[]> {
    const queries = forList(ids.map(literal), (list) => `${SELECT_LETTERS} WHERE id IN (${list})`)
    const rows = new Map((await this.#pool.select<Columns>(...queries)).map((row) => [row[0], toDeadLetter(row)]))
    return ids.flatMap((id) => rows.get(id) ?? [])
  }
}

function toDeadLetter(columns: Columns): DeadLetter {
  const [id, stage, partition, step, code, error, failedAt, origin, timestamp, key, value, headers, ...rest] = columns
  const [state, attempts, hold, row, patch, resolvedAt] = rest
  const pairs: [string, string | null][] = JSON.parse(headers.toString())
  return {
    id,
    stage: stage.toString(),
    partition,
    step: step.toString(),
    code: code.toString(),
    error: error.toString(),
    failedAt,
    origin: JSON.parse(origin.toString()),
    timestamp,
    key,
    value,
    headers: pairs.map(([name, bytes]) => [name, bytes === null ? null : Buffer.from(bytes, 'base64')]),
    state: state.toString() as LetterState,
    attempts,
    hold: hold?.toString(),
    row: row?.toString(),
    patch: patch ?? undefined,
    resolvedAt: resolvedAt ?? undefined,
  }
}
