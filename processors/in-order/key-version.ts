import type { Version } from '../../core/version.ts'

/** What `inOrder` keeps for a key. */
export interface KeyVersion {
  /** Of the last record passed on. It is text past 2^53, which keeps the row plain JSON. */
  version: number | string
  /** How many early records wait. */
  held?: number
}

export function toStored(version: Version): number | string {
  return typeof version === 'bigint' && !Number.isSafeInteger(Number(version)) ? String(version) : Number(version)
}

export function fromStored({ version }: KeyVersion): Version {
  return typeof version === 'string' ? BigInt(version) : version
}
