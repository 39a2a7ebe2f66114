import { hash } from 'node:crypto'

/** Ids in the form of UUIDs, the same on every run with this seed. */
export function seededIds(seed: string): () => string {
  let count = 0
  return () => {
    const hex = hash('sha1', `${seed} ${count++}`)
    return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-8${hex.slice(13, 16)}-8${hex.slice(17, 20)}-${hex.slice(20, 32)}`
  }
}
