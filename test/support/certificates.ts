import { execFileSync } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'

/** Paths of PEM files. */
export interface Identity {
  readonly cert: string
  readonly key: string
  /** The key, then the certificate. */
  readonly both: string
}

export type Certificates = Record<'authority' | 'stranger' | 'server' | 'client', Identity>

/** The authority signs the server, as 127.0.0.1, and the client, as `app`. The stranger signs nothing. */
export function createCertificates(folder: string): Certificates {
  function issue(name: string, issuer?: Identity): Identity {
    const [cert, key, both] = ['cert', 'key', 'both'].map((part) => join(folder, `${name}-${part}.pem`))
    const request = [
      'req',
      '-x509',
      '-newkey',
      'rsa:2048',
      '-nodes',
      '-subj',
      `/CN=${name}`,
      '-keyout',
      key,
      '-out',
      cert,
    ]
    if (issuer) {
      request.push('-CA', issuer.cert, '-CAkey', issuer.key)
      request.push('-addext', 'basicConstraints=CA:FALSE', '-addext', 'subjectAltName=IP:127.0.0.1')
    }
    execFileSync('openssl', request, { stdio: 'ignore' })
    writeFileSync(both, Buffer.concat([readFileSync(key), readFileSync(cert)]))
    return { cert, key, both }
  }
  const authority = issue('authority')
  return { authority, stranger: issue('stranger'), server: issue('server', authority), client: issue('app', authority) }
}
