import type { ConnectionOptions } from 'node:tls'
import { z } from 'zod'

export interface Address {
  readonly host: string
  readonly port: number
}

export function formatAddress({ host, port }: Address): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`
}

export const tlsOption = z.custom<boolean | ConnectionOptions>(
  (tls) => typeof tls === 'boolean' || (typeof tls === 'object' && tls !== null && !Array.isArray(tls)),
  "must be true, false, or the options of Node's tls.connect",
)
