export interface MysqlAddress {
  /** An IPv6 address has no brackets. */
  readonly host: string
  readonly port: number
  readonly user: string
  readonly password: string
  readonly database: string
}

const EXAMPLE = '"mysql://user:password@host:3306/database"'
const ENCODING_HINT = 'In a password, write "%" as %25, "/" as %2F, "?" as %3F and "#" as %23'

export const URL_RULE = `must be a URL such as ${EXAMPLE}`

/** The address, or the rule that the text breaks, which quotes no part of a password. */
export function parseMysqlUrl(text: string): MysqlAddress | string {
  const url = URL.parse(text)
  // An "@" past the host shows that a bare "/", "?" or "#" cut the password short.
  if (!url || `${url.pathname}${url.search}${url.hash}`.includes('@')) return `${URL_RULE}. ${ENCODING_HINT}`
  if (url.protocol !== 'mysql:' || url.hostname === '' || url.port === '0' || url.hash !== '') return URL_RULE
  if (url.username === '') return `must name a user, as in ${EXAMPLE}`
  if (!/^\/[^/]+$/.test(url.pathname)) return `must end with the name of a database, as in ${EXAMPLE}`
  if (url.searchParams.size > 0) {
    const names = [...new Set(url.searchParams.keys())].map((name) => JSON.stringify(name)).join(', ')
    return `takes no query parameters, so remove ${names}. For TLS, use the "tls" option`
  }
  try {
    const [user, password, database] = [url.username, url.password, url.pathname.slice(1)].map(decodeURIComponent)
    return { host: url.hostname.replace(/^\[|\]$/g, ''), port: Number(url.port || 3306), user, password, database }
  } catch {
    return `has a "%" that begins no escape. ${ENCODING_HINT}`
  }
}
