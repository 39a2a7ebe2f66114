import { randomBytes } from 'node:crypto'
import { ConfigError } from '../../core/errors.ts'
import { IdHasher, SECRET_BYTES } from '../../state/ledger/id-hasher.ts'
import type { Plan } from '../plan.ts'
import { pinSetting, readSetting, type Settings } from './settings.ts'

const IDENTITY = 'identity'

type Identity = Pick<Plan, 'storeId' | 'hasher'>

interface Stored {
  readonly storeId: string
  readonly secret: string
}

function toIdentity({ storeId, secret }: Stored): Identity {
  return { storeId, hasher: new IdHasher(Buffer.from(secret, 'hex')) }
}

export function neverStarted(app: string): ConfigError {
  return new ConfigError(
    'NEVER_STARTED',
    `App "${app}" has never started on this database. Check the URL and the namespace.`,
  )
}

/** Makes one up at the app's first start. */
export async function pinIdentity(settings: Settings): Promise<Identity> {
  const random = (size: number): string => randomBytes(size).toString('hex')
  return toIdentity(await pinSetting(settings, IDENTITY, { storeId: random(8), secret: random(SECRET_BYTES) }))
}

export async function readIdentity(settings: Settings, app: string): Promise<Identity> {
  const stored = await readSetting<Stored>(settings, IDENTITY)
  if (!stored) throw neverStarted(app)
  return toIdentity(stored)
}
