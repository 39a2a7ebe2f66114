import { spawnSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { parse } from 'yaml'
import { dependency, topology } from '../../index.ts'
import { launch, ROOT } from '../support/deployment.ts'
import { Scene } from '../support/scene.ts'
import { scrape } from '../support/scrape.ts'
import { kafkaBrokers, mysqlUrl, prometheus } from '../support/services.ts'

const read = (path) => readFileSync(join(ROOT, 'deploy', path), 'utf8')
/** The demo makes no calls, has no bad records and meets no failure. Another app does. */
const NOT_IN_DEMO = ['Dead letters', 'Calls, p99', 'Breakers that are not closed', 'Failures']

describe.skipIf(!prometheus)('the Prometheus kit', () => {
  test.each([['test rules alerts.test.yml'], ['check config prometheus.yml']])('promtool %s passes', (args) => {
    const { status, stdout, stderr } = spawnSync(prometheus.promtool, args.split(' '), {
      cwd: join(ROOT, 'deploy/prometheus'),
      encoding: 'utf8',
    })
    expect(status, stdout + stderr).toBe(0)
  })

  test.skipIf(!kafkaBrokers || !mysqlUrl)(
    'each panel has data, and each alert has its metrics, on the demo',
    async (context) => {
      const demo = launch('scripts/with-node', ['examples/warehouse/demo.ts'], { HOME: process.env.HOME })
      const portsOf = () => [...demo.output().matchAll(/ at http:\/\/127.0.0.1:(\d+)/g)].map(([, port]) => Number(port))
      await expect.poll(portsOf, { timeout: 120_000 }).toHaveLength(2)
      const scene = await Scene.create(context, 2)
      const via = dependency('erp', {})
      const app = await scene.start(
        topology('job', (builder) =>
          builder
            .stream(scene.input, { onError: 'hold-key' })
            .mapAsync('call', async (value) => value, { via })
            .to(scene.output),
        ),
      )
      const ask = await scrape([...portsOf(), app.httpPort])
      const bad = { topic: scene.input.name, partition: 1, key: Buffer.from('bad'), value: Buffer.from('not JSON') }
      await scene.producer.send({ messages: [bad, bad], acks: -1 })
      await scene.send([1])
      await scene.expectOutputs([1])
      await scene.deleteTopic(scene.output.name)
      await scene.send([2])

      const { panels } = JSON.parse(read('grafana/dashboard.json'))
      const empty = async () => {
        const found = []
        for (const { title, targets } of panels) {
          const name = NOT_IN_DEMO.includes(title) ? scene.group : 'warehouse'
          const query = (of) => ask(targets[0].expr.replaceAll('$app', of).replaceAll('$__rate_interval', '1m'))
          await query('warehouse')
          if ((await query(name)).length === 0) found.push(title)
        }
        for (const metric of new Set(read('prometheus/alerts.yml').match(/millrace_\w+/g)))
          if ((await ask(metric)).length === 0) found.push(metric)
        return found
      }
      await expect.poll(empty, { interval: 1000 }).toEqual([])
      const [{ rules }] = parse(read('prometheus/alerts.yml')).groups
      const unowned = rules.find(({ alert }) => alert === 'MillraceTaskUnowned').expr
      await expect.poll(() => ask(unowned)).toEqual([])
      demo.child.kill('SIGINT')
      expect(await demo.ended).toBe(0)
    },
  )
})
