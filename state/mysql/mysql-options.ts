import type { ConnectionOptions } from 'node:tls'
import { z } from 'zod'
import { tlsOption } from '../../core/address.ts'
import { parseMysqlUrl, URL_RULE } from './mysql-url.ts'

export interface MysqlOptions {
  /** `mysql://user:password@host:3306/database`, percent-encoded, with no query parameters. The database must exist. */
  readonly url: string
  /** The server's certificate and host name are checked, by default against Node's trusted authorities. */
  readonly tls?: boolean | ConnectionOptions
  /** `verify` refuses to start where `apply`, the default, would create or change the shared tables. */
  readonly migrate?: 'apply' | 'verify'
}

/** mysql2 would silently ignore any other. */
const TLS_OPTIONS = [
  ...['ca', 'cert', 'key', 'pfx', 'passphrase', 'crl', 'servername', 'rejectUnauthorized'],
  ...['minVersion', 'maxVersion', 'ciphers', 'ecdhCurve', 'sigalgs', 'secureOptions'],
]

export const urlOption = z.string(URL_RULE).superRefine((url, context) => {
  const parsed = parseMysqlUrl(url)
  if (typeof parsed === 'string') context.addIssue(parsed)
})

export const mysqlOptions: z.ZodType<MysqlOptions, MysqlOptions> = z.strictObject({
  url: urlOption,
  tls: tlsOption
    .superRefine((tls, context) => {
      const unknown = Object.keys(tls).filter((name) => !TLS_OPTIONS.includes(name))
      if (unknown.length > 0) context.addIssue(`cannot have ${unknown.join(', ')}; it takes ${TLS_OPTIONS.join(', ')}`)
    })
    .optional(),
  migrate: z.enum(['apply', 'verify'], 'must be "apply" or "verify"').optional(),
})
