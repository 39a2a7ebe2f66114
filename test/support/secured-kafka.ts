import { pbkdf2Sync, randomBytes } from 'node:crypto'
import { alterUserScramCredentialsV0 } from '@platformatic/kafka'
import { vi } from 'vitest'
import { freePort } from '../../scripts/services/free-port.ts'
import { type KafkaService, startKafka } from '../../scripts/services/kafka.ts'
import { withBroker } from '../../scripts/services/with-broker.ts'
import type { Certificates } from './certificates.ts'

const HOST = '127.0.0.1'

/** `brokers` is a plain listener on which anything is allowed. The other two have ACLs, and know the user `app`. */
export interface SecuredKafka extends KafkaService {
  readonly saslBroker: string
  /** Logs in by client certificate. */
  readonly certificateBroker: string
}

/** The broker's own validator takes unsigned tokens. */
export function unsignedToken(): string {
  const now = Math.floor(Date.now() / 1000)
  const parts = [{ alg: 'none' }, { sub: 'app', iat: now - 1, exp: now + 3600 }]
  return `${parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.')}.`
}

/** The test file must spy on `free-port.ts`: more listeners can be set only together with the two that `startKafka` picks. */
export async function startSecuredKafka({ authority, server }: Certificates, password: string): Promise<SecuredKafka> {
  const [port, controllerPort] = [await freePort(), await freePort()]
  const [saslBroker, certificateBroker] = [`${HOST}:${await freePort()}`, `${HOST}:${await freePort()}`]
  vi.mocked(freePort).mockResolvedValueOnce(port).mockResolvedValueOnce(controllerPort)
  const advertised = `PLAINTEXT://${HOST}:${port},SASL_SSL://${saslBroker},SSL://${certificateBroker}`
  const login = (mechanism: string, module: string, options = ''): Record<string, string> => ({
    [`listener.name.sasl_ssl.${mechanism}.sasl.jaas.config`]: `org.apache.kafka.common.security.${module} required ${options};`,
  })
  const kafka = await startKafka({
    properties: {
      listeners: `${advertised},CONTROLLER://${HOST}:${controllerPort}`,
      'advertised.listeners': advertised,
      'listener.security.protocol.map': 'PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL,CONTROLLER:PLAINTEXT',
      'ssl.keystore.type': 'PEM',
      'ssl.keystore.location': server.both,
      'ssl.truststore.type': 'PEM',
      'ssl.truststore.location': authority.cert,
      'listener.name.ssl.ssl.client.auth': 'required',
      'ssl.principal.mapping.rules': 'RULE:^CN=(.*)$/$1/',
      'sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER',
      ...login('plain', 'plain.PlainLoginModule', `user_app="${password}"`),
      ...login('scram-sha-256', 'scram.ScramLoginModule'),
      ...login('scram-sha-512', 'scram.ScramLoginModule'),
      ...login('oauthbearer', 'oauthbearer.OAuthBearerLoginModule', 'unsecuredLoginStringClaim_sub="broker"'),
      'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
      'super.users': 'User:ANONYMOUS',
    },
  })
  for (const [mechanism, bits] of [
    [1, 256],
    [2, 512],
  ] as const) {
    const salt = randomBytes(16)
    const saltedPassword = pbkdf2Sync(password, salt, 4096, bits / 8, `sha${bits}`)
    const user = { name: 'app', mechanism, iterations: 4096, salt, saltedPassword }
    await withBroker({ host: HOST, port }, (broker) => alterUserScramCredentialsV0.api.async(broker, [], [user]))
  }
  return { ...kafka, saslBroker, certificateBroker }
}
