import { join, resolve } from 'node:path'
import type { Job } from '../workloads.ts'
import { type Contender, ROOT } from './contender.ts'

const TOPOLOGIES: Record<Job, string> = {
  warehouse: 'examples/warehouse/topology.ts',
  count: 'bench/millrace/count.ts',
  filter: 'bench/millrace/filter.ts',
  'windowed-count': 'bench/millrace/windowed-count.ts',
  'table-join': 'bench/millrace/table-join.ts',
  'stream-join': 'bench/millrace/stream-join.ts',
  upsert: 'bench/millrace/upsert.ts',
  'in-order': 'bench/millrace/in-order.ts',
  calls: 'bench/millrace/calls.ts',
  attribution: 'bench/millrace/attribution.ts',
}

export function millrace(instances: number, { memory, cpuProf }: { memory?: string; cpuProf?: string }): Contender {
  return {
    name: 'millrace',
    label: `millrace x${instances}`,
    processes: instances,
    repartitions: true,
    command: (job, timed) => [
      ...(memory && timed ? [`MILLRACE_MEMORY=${memory}`] : []),
      ...(cpuProf && timed ? [`NODE_OPTIONS=--cpu-prof --cpu-prof-dir=${JSON.stringify(resolve(cpuProf))}`] : []),
      join(ROOT, 'scripts', 'millrace'),
      'run',
      join(ROOT, TOPOLOGIES[job]),
    ],
  }
}
