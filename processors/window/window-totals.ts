import { z } from 'zod'
import { MistimedRecordError } from '../../core/errors.ts'
import { NO_HEADERS } from '../../core/headers.ts'
import { callback } from '../../core/options.ts'
import { type Duration, durationOption, spanOption } from '../../core/units.ts'
import type { WindowStore } from '../../state/stores.ts'
import { type Fold, NULL_VALUE } from '../fold.ts'
import { LATE, LATE_RECORDS } from '../late-records.ts'
import type { AnyProcessor } from '../processor.ts'
import type { Entry } from '../store-views.ts'
import type { AnyContext } from '../timeline.ts'
import { KeyWindows, UPDATES, type WindowedStep } from './key-windows.ts'
import { windowOf, windowRows } from './window-rows.ts'
import type { Windows } from './windows.ts'

export interface Closing {
  /** How long, in event time, a window waits for records that are out of order. */
  readonly grace: Duration
  /** Lets windows close on the wall clock, once the step has had no record for this long. */
  readonly idle?: Duration
}

export const windowingOptions = z.strictObject({
  windows: z.custom<Windows>(
    (given) => typeof Object(given).reach === 'function',
    'must come from tumbling(), hopping(), sliding() or session()',
  ),
  grace: spanOption,
  idle: durationOption.optional(),
  late: callback.optional(),
})

export function windowTotals(
  store: WindowStore<unknown>,
  { windows, grace, idle: idleMs, late }: z.output<typeof windowingOptions>,
  fold: Fold,
  demand: WindowedStep['demand'],
): AnyProcessor {
  const rows = windowRows(store)
  const { open, closed } = rows
  const delayMs = windows.closesAfterMs + grace
  const keepMs = Math.max(store.keepMs, windows.recallMs)
  const step = { rows, fold, delayMs, demand, routesLate: late !== undefined }

  function close(entry: Entry<unknown>, context: AnyContext): void {
    const window = windowOf(open, entry)
    const [value, timestamp] = [entry.get(), entry.timestamp as number]
    if (keepMs > 0) closed.set(context, closed.at(context, window.end, window.start), window.end, value, timestamp)
    if (demand.finals) context.release(() => ({ ...window, value }), { timestamp, headers: NO_HEADERS })
  }

  return {
    stores: [store],
    metrics: [LATE_RECORDS],
    outlets: [UPDATES, LATE],
    load({ timestamp }) {
      const [from, to, first] = windows.reach(timestamp)
      const loads = [open.span(from, to, first), open.head]
      return windows.recallMs > 0 ? [...loads, closed.span(from, to)] : loads
    },
    process(record, context) {
      if (record.value === null) return context.drop(NULL_VALUE)
      context.advance(open.name, record.timestamp)
      context.advance(closed.name, record.timestamp)
      const ofKey = new KeyWindows(step, record, context)
      windows.add(ofKey)
      if (ofKey.placed) return
      if (!context.delayed) return context.drop(LATE)
      throw new MistimedRecordError(
        'WINDOW_CLOSED',
        'The window closed while the record was a dead letter, or waited behind one. Discard it, or give the step "late" and redrive.',
      )
    },
    punctuators: {
      keyed: {
        [open.name]: open.punctuator({ delayMs, idleMs }, close, (end) =>
          keepMs > 0 ? [closed.head, closed.span(end, end)] : [],
        ),
        [closed.name]: closed.punctuator({ delayMs: delayMs + keepMs }),
      },
    },
  }
}
