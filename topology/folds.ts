import { z } from 'zod'
import { callback, checkOptions } from '../core/options.ts'
import { aggregating, COUNTING, type Fold, reducing } from '../processors/fold.ts'
import { methods } from './wrap.ts'

/** `count`, `reduce` and `aggregate`. `second` names the function that they need besides `add`, if any. */
export function foldSteps(
  second: 'subtract' | 'merge' | undefined,
  attach: (kind: string, store: unknown, fold: Fold) => object,
): object {
  function foldOf(kind: string, given: unknown[]): Fold {
    if (kind === 'count') return COUNTING
    // Two totals of a `reduce` merge as a total and a value do.
    const names =
      kind === 'reduce'
        ? ['add', ...(second === 'subtract' ? [second] : [])]
        : ['initial', 'add', ...(second ? [second] : [])]
    const named = methods(names, (name) => given[names.indexOf(name)])
    const { initial, ...steps } = checkOptions(
      `${kind}()`,
      z.object(methods(names, () => callback)),
      named,
    ) as never as Fold & { initial(key: string): unknown }
    return kind === 'reduce' ? reducing(steps.add, steps.subtract) : aggregating(initial, steps)
  }
  return methods(
    ['count', 'reduce', 'aggregate'],
    (kind) =>
      (store: unknown, ...given: unknown[]) =>
        attach(kind, store, foldOf(kind, given)),
  )
}
