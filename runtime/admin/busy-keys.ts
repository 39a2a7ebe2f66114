import { readSetting } from '../setup/settings.ts'
import { BUSY_KEYS, type BusyKey, sumReports } from '../task/traffic-reports.ts'
import type { Servers } from './admin-host.ts'

export async function busyKeys({ backend, clock, awaitReports }: Servers): Promise<BusyKey[]> {
  await awaitReports?.()
  return sumReports(await readSetting(backend, BUSY_KEYS), clock.now())
}
