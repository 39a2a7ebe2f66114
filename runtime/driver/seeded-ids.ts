import { hash } from 'node:crypto'

/** Ids in the form of UUIDs, the same on every run with this seed. They begin with a count. */
export function seededIds(seed: string): () => string {
  const hex = hash('sha1', seed)
  const rest = `-${hex.slice(0, 4)}-8${hex.slice(4, 7)}-8${hex.slice(7, 10)}-${hex.slice(10, 22)}`
  let count = 0
  return () => (++count).toString(16).padStart(8, '0') + rest
}
