import type { TaskCheckpoint } from '../backend.ts'
import { MOVED, type NewDeadLetter, RESOLVED } from '../dead-letter.ts'
import type { TaskId } from '../task-id.ts'
import type { Connection } from './connection.ts'
import { paced, ROWS_AT_ONCE } from './paced.ts'
import { deleteByKey, forList, insert, literal, NOW_MS, tuple } from './sql.ts'

/** The setting that counts the dead letters pruned so far. */
export const PRUNED_LETTERS = 'pruned dead letters'

const CAUSE = ['step', 'code', 'error', 'failed_at', 'state', 'attempts', 'hold', 'row_hash', 'resolved_at']
const COLUMNS = `id, app, stage, part, ${CAUSE.join(', ')}, turn, origin, record_timestamp, record_key, record_value, headers`
/** Covers the rest of the statement, and of the row. */
const ROOM_BYTES = 32 * 1024
const OMITTED = " Its bytes are not kept, since they do not fit MySQL's max_allowed_packet."

export function resolveAs(state: (typeof RESOLVED)[number]): string {
  return `state = '${state}', resolved_at = ${NOW_MS}, hold = NULL, row_hash = NULL`
}

export function updateLetters(ids: readonly number[], set: string, condition = 'TRUE'): string[] {
  return forList(
    ids.map(literal),
    (list) => `UPDATE millrace_dead_letters FORCE INDEX (PRIMARY) SET ${set} WHERE id IN (${list}) AND ${condition}`,
  )
}

function encodeLetter(app: string, { stage, partition }: TaskId, letter: NewDeadLetter, packetBytes: number): string {
  const { id, step, code, error, failedAt, state, attempts, hold, row, turn, origin, timestamp, key, value } = letter
  const headers = JSON.stringify(letter.headers.map(([name, bytes]) => [name, bytes?.toString('base64') ?? null]))
  const hexBytes = 2 * ((key?.length ?? 0) + (value?.length ?? 0) + Buffer.byteLength(headers))
  // A moved record has no other copy, so the move must fail instead.
  const fits = code === MOVED || hexBytes + ROOM_BYTES <= packetBytes
  const cause = [step, code, fits ? error : error + OMITTED, failedAt, state, attempts, hold, row, null]
  const record = fits && id === undefined ? [key, value, headers] : [null, null, '[]']
  return tuple(id, app, stage, partition, ...cause, turn, JSON.stringify(origin), timestamp, ...record)
}

/** A letter may be resolved and then fail again, as a refused row does, so resolutions come first. */
export function encodeDeadLetters(app: string, checkpoints: readonly TaskCheckpoint[], packetBytes: number): string[] {
  const resolutions = Map.groupBy(
    checkpoints.flatMap(({ resolutions }) => resolutions),
    ({ state }) => state,
  )
  const rows = (stored: boolean): string[] =>
    checkpoints.flatMap(({ claim, deadLetters }) =>
      deadLetters
        .filter(({ id }) => (id !== undefined) === stored)
        .map((letter) => encodeLetter(app, claim, letter, packetBytes)),
    )
  return [
    ...[...resolutions].flatMap(([state, some]) =>
      updateLetters(
        some.map(({ id }) => id),
        resolveAs(state),
      ),
    ),
    ...insert('millrace_dead_letters', COLUMNS, rows(true), [...CAUSE, 'part']),
    ...insert('millrace_dead_letters', COLUMNS, rows(false)),
  ]
}

export function removeResolvedLetters(connection: Connection, app: string, before: number): Promise<void> {
  let after = 0
  return paced(async () => {
    const rows = await connection.select<[number]>(
      `SELECT id FROM millrace_dead_letters FORCE INDEX (by_app) WHERE app = ${literal(app)} AND id > ${after}
      AND state IN ${tuple(...RESOLVED)} AND resolved_at <= ${literal(before)} ORDER BY id LIMIT ${ROWS_AT_ONCE}`,
    )
    if (rows.length === 0) return false
    after = rows[rows.length - 1][0]
    await connection.run([
      'BEGIN',
      deleteByKey('millrace_dead_letters', `id IN (${rows.join()})`),
      'SET @removed = ROW_COUNT()',
      `INSERT INTO millrace_settings (app, name, value) VALUES (${literal(app)}, ${literal(PRUNED_LETTERS)}, @removed)
      ON DUPLICATE KEY UPDATE value = CAST(value AS UNSIGNED) + @removed`,
      'COMMIT',
    ])
    return rows.length === ROWS_AT_ONCE
  })
}
