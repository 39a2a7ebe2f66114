import type { Run } from '../run.ts'

/** What a job's output must be, worked out from its input. */
export interface Check {
  /** Throws if the record is wrong. `output` is its topic's suffix. Returns the first order that it holds, if any. */
  accept(output: string, key: string, value: string): number | undefined
  /** What has not come yet, if anything. */
  missing(): string | undefined
  /** Throws if the database is wrong, once the contender has stopped. */
  inspect?(run: Run): Promise<void>
}

export function wrong(what: string): never {
  throw new Error(`Wrong output: ${what}.`)
}
