import { exactVersion, type Version } from '../../core/version.ts'
import { type Store, store } from '../../state/stores.ts'
import { synchronous } from '../operator.ts'
import type { Processor } from '../processor.ts'
import { contiguous } from './contiguous.ts'
import { checkInOrderOptions, type InOrderOptions } from './in-order-options.ts'
import { fromStored, type KeyVersion, toStored } from './key-version.ts'

export function inOrder<V>(name: string, options: InOrderOptions<V>): Processor<V, V> {
  const contiguity = checkInOrderOptions(name, options)
  // A contiguous key that was forgotten would wait for its first version again.
  const { retention = contiguity ? 'forever' : '90d' } = options
  const versions = store<KeyVersion>(name, { retention })
  const versionOf = (value: V): Version => exactVersion(synchronous(options.version(value)))
  return contiguity ? contiguous(versions, versionOf, contiguity) : rising(versions, versionOf)
}

function rising<V>(versions: Store<KeyVersion>, versionOf: (value: V) => Version): Processor<V, V> {
  return {
    stores: [versions],
    process({ value }, context) {
      const version = versionOf(value)
      const cell = context.state(versions)
      const last = cell.get()
      if (last && version <= fromStored(last)) return context.drop(version < fromStored(last) ? 'stale' : 'duplicate')
      cell.set({ version: toStored(version) })
      context.forward(value)
    },
  }
}
