import type { RowKey } from '../backend.ts'
import { forList, literal, tuple } from './sql.ts'

/** Statements that between them name each key once. The server handles a list of plain keys faster than one of pairs. */
export function forRowKeys(keys: readonly RowKey[], statement: (condition: string) => string): string[] {
  const plain = new Set<string>()
  const pairs = new Set<string>()
  for (const { key, subKey } of keys) {
    if (subKey === '') plain.add(literal(key))
    else pairs.add(tuple(key, subKey))
  }
  return [
    ...forList(plain, (list) => statement(`row_key IN (${list}) AND sub_key = x''`)),
    ...forList(pairs, (list) => statement(`(row_key, sub_key) IN (${list})`)),
  ]
}
