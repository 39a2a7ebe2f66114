import { MistimedRecordError, RecordError } from '../../core/errors.ts'
import type { Version } from '../../core/version.ts'
import { mapStore, type Store } from '../../state/stores.ts'
import type { RecordedMetric } from '../metric.ts'
import type { KeptRecord, KeyContext, Processor, StreamRecord } from '../processor.ts'
import type { Contiguity } from './in-order-options.ts'
import { fromStored, type KeyVersion, toStored } from './key-version.ts'

/** How many held records one punctuator call loads. */
const PAGE = 100
/** 2^64 has this many. */
const DIGITS = 20

type Punctuator = 'timeout' | 'drain' | 'give-up' | 'manual'
type Context<V> = KeyContext<V, Punctuator>

interface Held<V> extends KeptRecord<V> {
  readonly heldAt: number
}

const gaps: RecordedMetric = {
  kind: 'counter',
  name: 'version_gaps_total',
  help: 'Gaps in versions that were not filled.',
  label: 'outcome',
}

function subKeyOf(version: bigint): string {
  return String(version).padStart(DIGITS, '0')
}

/** Passes on each key's records with no version missing, and keeps early ones in a map store, in order of version. */
export function contiguous<V>(
  versions: Store<KeyVersion>,
  versionOf: (value: V) => Version,
  { first, maxWait, maxHeld, onTimeout }: Contiguity,
): Processor<V, V, Punctuator> {
  const early = mapStore<Held<V>>(`${versions.name}-held`)
  const load = [{ store: early, first: PAGE }]

  function wholeVersion(value: V): bigint {
    const version = versionOf(value)
    if (typeof version === 'bigint' || Number.isInteger(version)) return BigInt(version)
    throw new RecordError('BAD_VERSION', `Contiguous versions must be whole numbers, not ${version}.`)
  }

  function read(context: Context<V>): { last: bigint; held: number } {
    const row = context.state(versions).get()
    return { last: row ? BigInt(fromStored(row)) : BigInt(first) - 1n, held: row?.held ?? 0 }
  }

  function save(context: Context<V>, last: bigint, held: number): void {
    context.state(versions).set(held > 0 ? { version: toStored(last), held } : { version: toStored(last) })
  }

  function take(context: Context<V>, subKey: string): void {
    context.entries(early).at(subKey).delete()
    context.count('waiting', -1)
  }

  function release(context: Context<V>, subKey: string, record: Held<V>): void {
    take(context, subKey)
    context.count('passed', 1)
    context.release(() => record.value, record)
  }

  function process(record: StreamRecord<V>, context: Context<V>): undefined {
    const version = wholeVersion(record.value)
    const { last, held } = read(context)
    if (version <= last) return context.drop(version < last ? 'stale' : 'duplicate')
    const slot = context.entries(early).at(subKeyOf(version))
    if (slot.get()) return context.drop('duplicate')
    if (version === last + 1n) return pass(context, record.value, version, held)
    if (held >= maxHeld) {
      throw new MistimedRecordError(
        'TOO_MANY_HELD',
        `The key already has ${held} records that wait for version ${last + 1n}.`,
      )
    }
    const { value, timestamp, headers } = record
    slot.set({ value, timestamp, headers, attempts: context.attempts, heldAt: context.now })
    context.count('waiting', 1)
    if (held === 0) context.schedule('timeout', { at: context.now + maxWait })
    save(context, last, held + 1)
  }

  /** Most gaps hold up one record, which was loaded with this one. More than that take a range query. */
  function pass(context: Context<V>, value: V, version: bigint, held: number): undefined {
    context.forward(value)
    context.count('passed', 1)
    const nextKey = subKeyOf(version + 1n)
    const next = context.entries(early).at(nextKey).get()
    if (!next) return void save(context, version, held)
    release(context, nextKey, next)
    save(context, version + 1n, held - 1)
    if (held === 1) context.cancel('timeout')
    else context.fire('drain')
  }

  function drain(context: Context<V>): undefined {
    const { last, held } = read(context)
    const page = context.entries(early).first(PAGE)
    const run = page.filter(([subKey], at) => BigInt(subKey) === last + BigInt(at + 1))
    for (const [subKey, record] of run) release(context, subKey, record)
    const blocked = page.at(run.length)
    save(context, last + BigInt(run.length), held - run.length)
    if (blocked) context.schedule('timeout', { at: blocked[1].heldAt + maxWait })
    else if (page.length === PAGE) context.fire('drain')
    else context.cancel('timeout')
  }

  function skipGap(context: Context<V>): undefined {
    const [lowest] = context.entries(early).first(1)
    if (!lowest) return
    context.measure(gaps, 1, 'skipped')
    save(context, BigInt(lowest[0]) - 1n, read(context).held)
    return drain(context)
  }

  function giveUp(context: Context<V>): undefined {
    const { last } = read(context)
    const page = context.entries(early).first(PAGE)
    const error = new RecordError(
      'VERSION_GAP',
      `Version ${last + 1n} of the key did not come in time. Send it and redrive; or, to go on without it, redrive and call admin.flush().`,
    )
    for (const [subKey, record] of page) {
      take(context, subKey)
      context.reject(record, error)
    }
    save(context, last, 0)
    if (page.length === PAGE) context.fire('give-up')
  }

  /** The deadline was set for a record that may since have gone, so the lowest one's own wait is what counts. */
  function timeOut(context: Context<V>, dueAt: number): undefined {
    const [lowest] = context.entries(early).first(1)
    if (!lowest) return
    // The missing record may be a dead letter, or parked behind one.
    const at = (context.held ? context.now : lowest[1].heldAt) + maxWait
    if (at > dueAt) return void context.schedule('timeout', { at })
    if (onTimeout === 'release') return skipGap(context)
    context.measure(gaps, 1, 'dead-lettered')
    return giveUp(context)
  }

  return {
    stores: [versions, early],
    waiting: { store: early },
    metrics: [gaps],
    load({ value }) {
      const version = wholeVersion(value)
      return [{ store: early, subKeys: [subKeyOf(version), subKeyOf(version + 1n)] }]
    },
    process,
    punctuators: {
      keyed: {
        timeout: { waitForCatchUp: true, load, fire: timeOut },
        drain: { load, fire: drain },
        'give-up': { load, fire: giveUp },
        manual: { load, fire: skipGap },
      },
    },
  }
}
