import { messageOf, StopError } from '../core/errors.ts'
import type { Upgrade } from './stores.ts'

/** Brings a stored value to the store's present version. A failure is the code's fault, and not a record's. */
export function upgrade(store: string, upgrades: readonly Upgrade[], version: number, stored: unknown): unknown {
  if (version > upgrades.length) {
    throw new StopError(
      'VALUE_TOO_NEW',
      `Store "${store}" holds a value that has had ${version} upgrades, and this code has ${upgrades.length}. ` +
        'Deploy code with every upgraded() call that has been released.',
    )
  }
  try {
    return upgrades.slice(version).reduce((value, next) => {
      const result = next(value as never)
      if (result === undefined || result instanceof Promise) throw new Error('It returned nothing, or a promise.')
      return result
    }, stored)
  } catch (cause) {
    throw new StopError('UPGRADE_FAILED', `An upgrade of store "${store}" failed: ${messageOf(cause)}`, { cause })
  }
}
