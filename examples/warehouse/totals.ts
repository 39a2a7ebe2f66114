import { isDeepStrictEqual } from 'node:util'
import type { Item, TransferRequest } from './request.ts'

/** JSON text that `JSON.stringify` writes as it is. TypeScript does not know it yet. */
const { rawJSON } = JSON as unknown as { rawJSON(text: string): number }

interface Total {
  readonly sku: string
  /** A sum too large for a number goes on as a bigint. */
  quantity: number | bigint
}

/** By SKU, in order of first appearance. */
function totalsOf(requests: readonly TransferRequest[]): Map<string, Total> {
  const totals = new Map<string, Total>()
  for (const { items = [] } of requests) {
    for (const { sku, quantity } of items) {
      const total = totals.get(sku)
      if (!total) totals.set(sku, { sku, quantity })
      else if (typeof total.quantity === 'number' && total.quantity + quantity <= Number.MAX_SAFE_INTEGER)
        total.quantity += quantity
      else total.quantity = BigInt(total.quantity) + BigInt(quantity)
    }
  }
  return totals
}

export function sumItems(requests: readonly TransferRequest[]): Item[] {
  const totals = [...totalsOf(requests).values()]
  for (const total of totals) if (typeof total.quantity === 'bigint') total.quantity = rawJSON(String(total.quantity))
  return totals as Item[]
}

export function sameContent(a: TransferRequest, b: TransferRequest): boolean {
  return !a.cancelled === !b.cancelled && isDeepStrictEqual(totalsOf([a]), totalsOf([b]))
}
