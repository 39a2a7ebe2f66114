import { z } from 'zod'
import { checkOptions } from '../core/options.ts'
import { LATE } from '../processors/late-records.ts'
import { type SuppressOptions, suppress, type Updates } from '../processors/table/suppress.ts'
import { padded } from '../processors/timeline.ts'
import { UPDATES } from '../processors/window/key-windows.ts'
import type { Window } from '../processors/window/window-rows.ts'
import { windowingOptions, windowTotals } from '../processors/window/window-totals.ts'
import type { WindowStore } from '../state/stores.ts'
import { checkName } from './callbacks.ts'
import { placed } from './crossing.ts'
import { foldSteps } from './folds.ts'
import { append, follow, type Tail } from './graph.ts'
import type { Wrap } from './wrap.ts'

const WINDOW_UPDATES: Updates<Window> = {
  idOf: ({ start, end }) => `${padded(start)} ${end}`,
  replace: (_, update) => update,
}

const storeOption = z.object({
  store: z.custom<WindowStore<unknown>>((given) => 'keepMs' in Object(given), 'must come from windowStore()'),
})

export function windowSteps(tail: Tail, wrap: Wrap, given: object): object {
  const options = checkOptions('window()', windowingOptions, given)
  return foldSteps(options.windows.kind === 'session' ? 'merge' : undefined, (kind, target, fold) => {
    const { store } = checkOptions(`${kind}()`, storeOption, { store: target })
    const { name } = store
    const demand = { updates: false, finals: false }
    const processor = windowTotals(store, options, fold, demand)
    const finals = append(placed(tail, name), { role: 'processor', kind, name, processor, mayEnd: true })
    options.late?.(wrap.stream(follow(finals, finals.step, LATE)) as never)

    function updates(): Tail {
      demand.updates = true
      return follow(finals, finals.step, UPDATES)
    }

    return Object.freeze({
      toStream: () => wrap.stream(updates()),
      final() {
        demand.finals = true
        return wrap.stream(finals)
      },
      suppress(step: string, wait: SuppressOptions) {
        const held = suppress(checkName('suppress', step), wait, WINDOW_UPDATES, { changes: true, old: false })
        return wrap.stream(
          append(updates(), { role: 'processor', kind: 'suppress', name: step, processor: held.processor }),
        )
      },
    })
  })
}
