import { readLines } from '../../cli/read-lines.ts'
import { transferRequest } from '../../examples/warehouse/request.ts'
import { type Orders, orderId } from './orders.ts'

function parseLine(line: string, where: string): Record<string, unknown> {
  try {
    return { ...JSON.parse(line) }
  } catch (cause) {
    throw new Error(`${where} is not JSON. The file must hold one request a line.`, { cause })
  }
}

/** The file's lines over and over, each time as a new order. A line that is not a valid request stays invalid. */
export async function fileOrders(path: string): Promise<Orders> {
  const rows: Record<string, unknown>[] = []
  for await (const { number, bytes } of readLines(path))
    rows.push(parseLine(String(bytes), `Line ${number} of ${path}`))
  const requests = rows.map((row) => transferRequest.safeParse(row).data)
  if (!requests.some(Boolean)) throw new Error(`${path} holds no valid transfer request.`)

  const request: Orders['request'] = (order) => {
    const valid = requests[order % rows.length]
    return valid && { ...valid, order_id: orderId(valid.order_id, order) }
  }
  return {
    identity: path,
    orderAt: (event) => event,
    json(order) {
      const row = rows[order % rows.length]
      return JSON.stringify({ ...row, order_id: request(order)?.order_id ?? row.order_id })
    },
    location: (order) => String(rows[order % rows.length].location_id),
    request,
  }
}
