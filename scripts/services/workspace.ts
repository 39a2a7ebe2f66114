import { type ChildProcess, type ChildProcessByStdio, spawn } from 'node:child_process'
import { once } from 'node:events'
import { closeSync, mkdtempSync, openSync, readFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { Writable } from 'node:stream'

/** A process that runs in a workspace. */
export interface Program {
  readonly pid: number
  /** Resolves when the process has ended, with its exit code or the signal that ended it. */
  readonly ended: Promise<number | NodeJS.Signals>
  /** Does nothing once the process has ended. */
  kill(signal: NodeJS.Signals): void
  /** An error that names the program and quotes the end of its log. */
  failure(what: string, cause?: unknown): Error
}

// Each line it reads lists the live processes. Its input ends when this process does, even by SIGKILL, which no exit
// hook would see.
const WATCHDOG = `
while read -r line; do pids=$line; done
if [ -n "$pids" ]; then kill -9 $pids; sleep 1; fi
rm -rf "$1"`

/**
 * A temporary folder and the programs that run in it, none of which outlives this process. The programs are outside
 * the terminal's process group, so Ctrl-C reaches only this process, which chooses the order of stopping.
 */
export class Workspace {
  readonly folder: string
  readonly #running = new Set<ChildProcess>()
  readonly #watchdog: ChildProcessByStdio<Writable, null, null>
  readonly #removed: Promise<unknown>
  #closed = false

  constructor(name: string) {
    this.folder = mkdtempSync(join(tmpdir(), `millrace-${name}-`))
    this.#watchdog = spawn('/bin/sh', ['-c', WATCHDOG, 'millrace-watchdog', this.folder], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    })
    this.#removed = once(this.#watchdog, 'exit')
  }

  /** Starts a program, with its output appended to `NAME.log` in the folder. */
  async start(
    name: string,
    command: string,
    args: readonly string[],
    env: NodeJS.ProcessEnv = process.env,
  ): Promise<Program> {
    if (this.#closed) throw new Error(`Cannot start ${name}: its service has been stopped.`)
    const logPath = join(this.folder, `${name}.log`)
    const log = openSync(logPath, 'a')
    const child = spawn(command, args, { cwd: this.folder, env, detached: true, stdio: ['ignore', log, log] })
    closeSync(log)
    if (child.pid === undefined) {
      const [cause] = await once(child, 'error')
      throw new Error(`Cannot start ${name}: ${cause.message}`, { cause })
    }

    this.#running.add(child)
    this.#tellWatchdog()
    const ended = once(child, 'exit').then(([code, signal]) => {
      this.#running.delete(child)
      this.#tellWatchdog()
      return code ?? signal
    })
    return {
      pid: child.pid,
      ended,
      kill: (signal) => void child.kill(signal),
      failure: (what, cause) => new Error(`${name} ${what}. Its log ends:\n${tail(logPath)}`, { cause }),
    }
  }

  /** Runs a program to its end, and throws unless it succeeds. */
  async run(name: string, command: string, args: readonly string[]): Promise<void> {
    const program = await this.start(name, command, args)
    const status = await program.ended
    if (status !== 0) throw program.failure(`ended with ${status}`)
  }

  /** Kills the programs, whose data is about to go anyway, and removes the folder. Safe to call twice. */
  async close(): Promise<void> {
    this.#closed = true
    const exits = [...this.#running].map((child) => once(child, 'exit'))
    for (const child of this.#running) child.kill('SIGKILL')
    await Promise.all(exits)
    this.#watchdog.stdin.end()
    await this.#removed
  }

  #tellWatchdog(): void {
    this.#watchdog.stdin.write(`${[...this.#running].map((child) => child.pid).join(' ')}\n`)
  }
}

/** Leaves out Java stack frames, which would push the message that matters out of view. */
function tail(logPath: string): string {
  const lines = readFileSync(logPath, 'utf8').trimEnd().split('\n')
  return lines
    .filter((line) => !line.startsWith('\tat '))
    .slice(-20)
    .join('\n')
}
