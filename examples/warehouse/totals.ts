import { isDeepStrictEqual } from 'node:util'
import type { Item, TransferRequest } from './request.ts'

/** JSON text that `JSON.stringify` writes as it is. TypeScript does not know it yet. */
const { rawJSON } = JSON as unknown as { rawJSON(text: string): number }

/** By SKU, in order of first appearance. A sum too large for a number goes on as a bigint. */
function totalsOf(requests: readonly TransferRequest[]): Map<string, number | bigint> {
  const totals = new Map<string, number | bigint>()
  for (const { items = [] } of requests) {
    for (const { sku, quantity } of items) {
      const sum = totals.get(sku) ?? 0
      const exact = typeof sum === 'number' && sum + quantity <= Number.MAX_SAFE_INTEGER
      totals.set(sku, exact ? sum + quantity : BigInt(sum) + BigInt(quantity))
    }
  }
  return totals
}

export function sumItems(requests: readonly TransferRequest[]): Item[] {
  return Array.from(totalsOf(requests), ([sku, sum]) => ({
    sku,
    quantity: typeof sum === 'number' ? sum : rawJSON(String(sum)),
  }))
}

export function sameContent(a: TransferRequest, b: TransferRequest): boolean {
  return !a.cancelled === !b.cancelled && isDeepStrictEqual(totalsOf([a]), totalsOf([b]))
}
