import { readFileSync } from 'node:fs'
import type { Servers } from '../servers.ts'
import { sum } from './statistics.ts'

/** Linux reports CPU time in these, whatever the kernel's own rate. */
const TICKS_PER_SECOND = 100

function procField(pid: number, file: string, name: string): number {
  return Number(new RegExp(`^${name}:\\s+(\\d+)`, 'm').exec(readFileSync(`/proc/${pid}/${file}`, 'utf8'))?.[1])
}

/** User and system time, over all threads. */
export function cpuSeconds(...pids: number[]): number {
  const ticks = pids.flatMap((pid) => {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8')
    const afterName = stat.slice(stat.lastIndexOf(')') + 2).split(' ')
    return afterName.slice(11, 13).map(Number)
  })
  return sum(ticks) / TICKS_PER_SECOND
}

export function peakResidentMib(pids: readonly number[]): number {
  return sum(pids.map((pid) => procField(pid, 'status', 'VmHWM'))) / 1024
}

export function storageBytesWritten(pid: number): number {
  return procField(pid, 'io', 'write_bytes')
}

export async function binlogBytes({ query }: Servers): Promise<number> {
  return sum((await query('SHOW BINARY LOGS')).map((log) => Number(log.File_size)))
}

export async function writeStatements({ query }: Servers): Promise<number> {
  const counters = await query("SHOW GLOBAL STATUS WHERE Variable_name RLIKE '^Com_(insert|update|delete|replace)'")
  return sum(counters.map(({ Value }) => Number(Value)))
}
