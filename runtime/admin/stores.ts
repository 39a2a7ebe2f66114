import { type AnyStore, recordsName } from '../../state/stores.ts'
import { deadlinesName } from '../../topology/step.ts'
import type { StageOutline } from '../setup/outline.ts'
import type { AdminHost } from './admin-host.ts'
import { pick } from './locate.ts'

export interface StoreInfo {
  readonly name: string
  /** Of a name that the topology no longer has, it is only known whether it is a `ledger` or holds `rows`. */
  readonly kind: AnyStore['kind'] | 'deadlines' | 'rows'
  /** Undefined if the topology no longer has it. */
  readonly stage?: string
  readonly retentionMs: number
}

export function storesIn({ name: stage, stores, steps }: StageOutline): StoreInfo[] {
  const deadlines = steps.flatMap(({ name, punctuators }) => punctuators.map((each) => deadlinesName(name, each)))
  return [
    ...stores.map(({ name, kind, retentionMs }) => ({ name, kind, stage, retentionMs })),
    ...deadlines.map((name) => ({ name, kind: 'deadlines' as const, stage, retentionMs: Infinity })),
  ]
}

/** The topology's, and then those that earlier ones have left behind. */
export async function listStores({ outline, backend }: AdminHost): Promise<StoreInfo[]> {
  const used = outline.flatMap(storesIn)
  const names = used.flatMap(({ name, kind }) => (kind === 'queue' ? [name, recordsName(name)] : name))
  const left = (await backend.readNames()).filter(({ name }) => !names.includes(name))
  return [
    ...used,
    ...left.map(
      ({ name, isLedger }): StoreInfo => ({ name, kind: isLedger ? 'ledger' : 'rows', retentionMs: Infinity }),
    ),
  ]
}

export async function findStore(host: AdminHost, name: string): Promise<StoreInfo> {
  return pick(await listStores(host), 'store', name)
}
