import { z } from 'zod'
import { type Bytes, byteLength, toBuffer } from '../../core/bytes.ts'
import { sleep } from '../../core/clock.ts'
import { MAX_VALUE_BYTES } from '../../core/limits.ts'
import { checkOptions } from '../../core/options.ts'
import {
  type DeadLetter,
  ID_PAGE,
  idPages,
  LETTER_STATES,
  type LetterFilter,
  type LetterState,
  UNRESOLVED,
} from '../../state/dead-letter.ts'
import type { Servers } from './admin-host.ts'
import { approve, type ChangeOptions, changeShape } from './change.ts'
import { sumOf } from './reconciliation.ts'
import { awaitTasks } from './send-commands.ts'

const LIST_PAGE = 100

/** A letter must match all that is given. */
export interface DeadLetterFilter {
  readonly id?: number | readonly number[]
  readonly step?: string
  readonly code?: string
  /** Compared with the key's bytes as UTF-8. */
  readonly key?: string
}

export interface DeadLetterQuery extends DeadLetterFilter {
  readonly states?: readonly LetterState[]
}

export interface RedriveOptions extends ChangeOptions {
  /** Sent in place of the letter's value, in the same format. The filter must name one id. */
  readonly value?: Bytes
  /** Letters per second. It needs a running app, since the caller sets the pace. */
  readonly rate?: number
}

export interface RedriveOutcome {
  readonly redriven: number
  /** These are open again, with the new error. */
  readonly failed: number
  /** No task took these within 30 s, or they are parked behind another letter. They run when they can. */
  readonly waiting: number
  /** With a `rate`, those that had not had their turn by then. They stay open. In a dry run, all that match. */
  readonly notAsked: number
}

const id = z.int().min(1)
const filterShape = z.strictObject({
  id: z.union([id, z.array(id).max(ID_PAGE)], `must be an id, or up to ${ID_PAGE} of them`).optional(),
  step: z.string().optional(),
  code: z.string().optional(),
  key: z.string().optional(),
})
const queryShape = filterShape.extend({ states: z.array(z.enum(LETTER_STATES)).optional() })
const redriveShape = changeShape
  .extend({
    filter: filterShape,
    value: z
      .custom<Bytes>((value) => typeof value === 'string' || value instanceof Uint8Array, 'must be text or bytes')
      .refine((value) => byteLength(value) <= MAX_VALUE_BYTES, `must have at most ${MAX_VALUE_BYTES} bytes`)
      .optional(),
    rate: z.number().min(0.001).optional(),
  })
  .refine(({ filter, value }) => value === undefined || [filter.id ?? []].flat().length === 1, {
    path: ['filter', 'id'],
    message: 'a patched value needs exactly one',
  })

function toFilter({ id, step, code, key }: DeadLetterFilter, states: LetterFilter['states']): LetterFilter {
  return {
    ids: id === undefined ? id : [id].flat(),
    step,
    code,
    key: key === undefined ? key : Buffer.from(key),
    states,
  }
}

export async function* listDeadLetters(
  serversOf: () => Servers | Promise<Servers>,
  given: DeadLetterQuery,
): AsyncIterable<DeadLetter> {
  const { states, ...filter } = checkOptions('deadLetters()', queryShape, given)
  const { deadLetters } = (await serversOf()).backend
  const wanted = toFilter(filter, states ?? (filter.id === undefined ? UNRESOLVED : undefined))
  for await (const ids of idPages(deadLetters, wanted, LIST_PAGE)) yield* await deadLetters.read({ ids }, 0, LIST_PAGE)
}

/** What fails while this runs is left out, so it ends. */
export async function redrive(
  servers: Servers,
  filter: DeadLetterFilter,
  options: RedriveOptions,
): Promise<RedriveOutcome> {
  const { value, rate } = checkOptions('redrive()', redriveShape, { ...options, filter })
  const { backend, clock } = servers
  const { deadLetters } = backend
  const open = { ...toFilter(filter, ['open']), failedBy: clock.now() }
  const total = (await deadLetters.count(open)).open ?? 0
  const statement = `Redrives ${total} dead letters that match ${JSON.stringify(filter)}${value === undefined ? '' : ', with a new value'}.`
  if (!(await approve(servers, 'dead-letters redrive', [statement], options)))
    return { redriven: 0, failed: 0, waiting: 0, notAsked: total }
  const pending = async (ids: number[]): Promise<number> => (await deadLetters.count({ ids })).redrive ?? 0
  const asked: number[][] = []
  let running = true
  let nextAt = 0
  for await (const ids of idPages(deadLetters, open, Math.min(Math.ceil(rate ?? Infinity), ID_PAGE))) {
    if (rate && !servers.awaitCommands) await sleep(clock, nextAt - clock.now())
    nextAt = clock.now() + (1000 * ids.length) / (rate ?? Infinity)
    await deadLetters.askRedrive(ids, value === undefined ? value : toBuffer(value))
    asked.push(ids)
    // About a second's worth may be outstanding. More would all run at once after an outage.
    const behind = rate && asked.at(-Math.ceil(rate / ID_PAGE))
    if (behind) running = await awaitTasks(servers, () => pending(behind))
    if (!running) break
  }

  let [all, failed, waiting] = [0, 0, 0]
  for (const ids of asked) {
    running &&= await awaitTasks(servers, () => pending(ids))
    const counts = await deadLetters.count({ ids })
    all += ids.length
    failed += counts.open ?? 0
    waiting += (counts.redrive ?? 0) + (counts.parked ?? 0)
  }
  return { redriven: all - failed - waiting, failed, waiting, notAsked: running ? 0 : Math.max(0, total - all) }
}

export async function discard(servers: Servers, filter: DeadLetterFilter, options: ChangeOptions): Promise<number> {
  const { backend, clock } = servers
  const unresolved = toFilter(checkOptions('discard()', filterShape, filter), ['open', 'redrive'])
  checkOptions('discard()', changeShape, options)
  const total = sumOf(Object.values(await backend.deadLetters.count(unresolved)))
  const statement = `Discards ${total} dead letters that match ${JSON.stringify(filter)}.`
  if (!(await approve(servers, 'dead-letters discard', [statement], options))) return total
  let count = 0
  for await (const ids of idPages(backend.deadLetters, { ...unresolved, failedBy: clock.now() })) {
    await backend.deadLetters.askDiscard(ids)
    count += ids.length
  }
  await servers.awaitCommands?.()
  return count
}
