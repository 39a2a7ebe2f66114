import type { TransferRequest } from '../../examples/warehouse/request.ts'

/**
 * An endless input that can be read at any point, so that the verifier need not keep it. An order has the number of the
 * event that first carried it.
 */
export interface Orders {
  /** The same for equal inputs. */
  readonly identity: string
  orderAt(event: number): number
  json(order: number): string
  location(order: number): string
  /** Undefined if the warehouse job must dead-letter it. */
  request(order: number): TransferRequest | undefined
}

/** Ends in the order's number, which is how the verifier finds it again. */
export function orderId(stem: string, order: number): string {
  return `${stem}-${order.toString(36)}`
}

export function orderNumber(id: string): number {
  return Number.parseInt(id.slice(id.lastIndexOf('-') + 1), 36)
}
