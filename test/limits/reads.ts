import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import type { Servers } from '../../bench/servers.ts'
import type { Figure } from './figure.ts'
import { Job, NO_DEADLINES, ROOT } from './job.ts'
import { type OrderTopic, scatter } from './orders.ts'

const LIMIT_MS = 1000
const ROUNDS = 3

async function median(work: () => Promise<unknown>, rounds = ROUNDS): Promise<number> {
  const times: number[] = []
  while (times.length < rounds) {
    const began = performance.now()
    await work()
    times.push(performance.now() - began)
  }
  return times.sort((a, b) => a - b)[rounds >> 1]
}

/** Times whole commands, start-up included, against two idle instances that have stored all of `input`. */
export async function* reads(servers: Servers, input: OrderTopic, what: string): AsyncIterable<Figure> {
  const job = new Job(servers, input, NO_DEADLINES)
  const options = { cwd: ROOT, env: { PATH: process.env.PATH, ...job.env }, maxBuffer: 2 ** 26 }
  const shell = async (line: string) =>
    (await promisify(execFile)('sh', ['-c', `scripts/millrace ${line}`], options)).stdout
  try {
    const instances = [await job.start(), await job.start()]
    await job.reach(input.records)
    const [order, key] = [`T-${scatter(1)}`, `WH-${scatter(1)}`]
    await shell(`flush WH-${scatter(2)}`)
    const [{ batchId }] = JSON.parse(await shell(`trace T-${scatter(2)} --key WH-${scatter(2)} --json`)).sightings
    const quick = [
      'status',
      `trace ${order} --key ${key}`,
      'pending',
      `batch show ${batchId} --key WH-${scatter(2)}`,
      'state list',
      'state list transfers-items',
      `state get transfers-items ${key} ${order}`,
      'partitions',
      'dead-letters list',
      'breaker',
      'history',
    ]
    const figure = (name: string, value: number, limit = LIMIT_MS): Figure => ({
      what: `${what}: ${name}`,
      value,
      limit,
      unit: 'ms',
    })
    for (const line of quick) yield figure(line, await median(() => shell(line)))
    yield figure(`pending ${key}`, await median(() => shell(`pending ${key} || [ $? = 3 ]`)))
    for (const { port } of instances)
      yield figure('the status page', await median(async () => (await fetch(`http://127.0.0.1:${port}/`)).text(), 1))
    yield figure('trace with no key', await median(() => shell(`trace ${order}`), 1), Infinity)
    const exported = async () => {
      const lines = Number(await shell('state export transfers-items | wc -l'))
      if (lines !== input.records) throw new Error(`${lines} of ${input.records} orders were exported.`)
    }
    yield figure('state export', await median(exported, 1), Infinity)
  } finally {
    await job.close()
  }
}
