import { retryUntil } from './retry-until.ts'
import type { Program } from './workspace.ts'

const READY_TIMEOUT_MS = 120_000
const FATAL_SIGNALS: readonly NodeJS.Signals[] = ['SIGKILL', 'SIGTERM']

/** A server process that a test can crash, freeze and bring back. */
export interface Server {
  /** Changes with each restart. */
  readonly pid: number
  /** Sends SIGKILL by default. For SIGKILL and SIGTERM it resolves once the process has ended; for others, at once. */
  kill(signal?: NodeJS.Signals): Promise<void>
  /** Starts again on the same port and data, and resolves when ready. A server that still runs is shut down first. */
  restart(): Promise<void>
}

/** Launches a server and resolves once `probe` succeeds. */
export async function startServer(launch: () => Promise<Program>, probe: () => Promise<void>): Promise<Server> {
  let program = await launch()
  await waitUntilReady(program, probe)

  async function kill(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    program.kill(signal)
    if (!FATAL_SIGNALS.includes(signal)) return
    // A frozen process handles SIGTERM only once it runs again.
    program.kill('SIGCONT')
    await program.ended
  }

  async function restart(): Promise<void> {
    await kill('SIGTERM')
    program = await launch()
    await waitUntilReady(program, probe)
  }

  return {
    get pid(): number {
      return program.pid
    },
    kill,
    restart,
  }
}

async function waitUntilReady(program: Program, probe: () => Promise<void>): Promise<void> {
  const ended = new AbortController()
  void program.ended.then((status) => ended.abort(status))
  const timeout = AbortSignal.timeout(READY_TIMEOUT_MS)
  try {
    await retryUntil(AbortSignal.any([ended.signal, timeout]), probe)
  } catch (cause) {
    if (timeout.aborted) throw program.failure(`was not ready after ${READY_TIMEOUT_MS / 1000} s`, cause)
    throw program.failure(`ended with ${ended.signal.reason} before it was ready`, cause)
  }
}
