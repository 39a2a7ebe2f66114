import { hash, timingSafeEqual } from 'node:crypto'
import type { IncomingMessage } from 'node:http'

/** Not all of 127/8, since a sidecar proxy passes outside requests on from other addresses in it. */
const LOOPBACK = ['127.0.0.1', '::1', '::ffff:127.0.0.1']
/** Another name that leads here may belong to a web page that the operator has open. */
const LOCAL_HOST = /^(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/i
const FORWARDED = /^(forwarded|via|x-forwarded-.*|x-real-ip)$/

function givenToken(authorization = ''): string {
  const [scheme, credentials = ''] = authorization.split(/ +/)
  if (scheme.toLowerCase() === 'bearer') return credentials
  return scheme.toLowerCase() === 'basic'
    ? Buffer.from(credentials, 'base64')
        .toString()
        .replace(/^[^:]*:/, '')
    : ''
}

/** With a token, everyone needs it. Without, the request must have begun on this machine. */
export function mayView({ headers, socket }: IncomingMessage, token: string | undefined): boolean {
  const digest = (text: string): Buffer => hash('sha256', text, 'buffer')
  if (token !== undefined) return timingSafeEqual(digest(givenToken(headers.authorization)), digest(token))
  const proxied = Object.keys(headers).some((name) => FORWARDED.test(name))
  return LOOPBACK.includes(socket.remoteAddress ?? '') && LOCAL_HOST.test(headers.host ?? '') && !proxied
}
