import { spawnSync } from 'node:child_process'
import { join } from 'node:path'

const ROOT = join(import.meta.dirname, '../..')

export const WAREHOUSE = 'examples/warehouse/topology.ts'

export interface Outcome {
  readonly status: number | null
  readonly stdout: string
  readonly stderr: string
}

/** Runs the command with none of the caller's variables, so it can reach no server. */
export function millrace(args: readonly string[], input: string | Buffer = '', env: NodeJS.ProcessEnv = {}): Outcome {
  const { PATH, HOME } = process.env
  const options = { cwd: ROOT, input, env: { PATH, HOME, ...env }, encoding: 'utf8', maxBuffer: 2 ** 26 } as const
  return spawnSync(join(ROOT, 'scripts/millrace'), args, options)
}
