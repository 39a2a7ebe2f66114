import { BadData, type Push } from './integration.ts'

export function pushTo(url: string): Push {
  return async (sync, { idempotencyKey, signal }) => {
    const headers = { 'content-type': 'application/json', 'idempotency-key': idempotencyKey }
    const response = await fetch(url, { method: 'POST', headers, body: JSON.stringify(sync), signal })
    const text = await response.text()
    if (response.status === 422) throw new BadData(text)
    if (!response.ok) throw new Error(`The ERP answered ${response.status}.`)
    return { event_id: sync.event_id, version: sync.version, receipt: text }
  }
}
