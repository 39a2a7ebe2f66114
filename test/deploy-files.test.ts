import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { parse, parseAllDocuments } from 'yaml'
import { settingsFrom } from '../examples/warehouse/settings.ts'
import { topicsFor } from '../examples/warehouse/topics.ts'
import { optionsFromEnv } from '../index.ts'

const root = join(import.meta.dirname, '..')
const read = (path) => readFileSync(join(root, path), 'utf8')
const manual = read('docs/configuration.md') + read('docs/warehouse.md')
const { services } = parse(read('deploy/compose.yaml').replace(/\$\{\w+:\?\}/g, 'sixteenOrMoreLetters'))
const [deployment, ...others] = parseAllDocuments(read('deploy/kubernetes.yaml')).map((each) => each.toJS())
const [container] = deployment.spec.template.spec.containers

test.each([
  ['compose', services.warehouse.environment],
  [
    'Kubernetes',
    {
      MYSQL_URL: 'mysql://app@db/streams',
      ...Object.fromEntries(container.env.map(({ name, value }) => [name, value])),
    },
  ],
])('the variables for %s are documented and accepted', (_, env) => {
  expect(Object.keys(env).filter((name) => !manual.includes(`\`${name}\``))).toEqual([])
  expect(() => [optionsFromEnv(env), settingsFrom(env)]).not.toThrow()
})

test("compose creates the job's topics, mounts files that exist, and publishes ports on loopback only", () => {
  const { requests, batches, amendments, deadLetters } = topicsFor(settingsFrom({}))
  const created = /for name in (.*);/
    .exec(services.topics.command[2])[1]
    .split(' ')
    .map((name) => `transfer-${name}`)
  expect(created).toEqual([requests.name, batches.name, amendments.name, deadLetters])
  const all = Object.values(services)
  const mounted = all.flatMap(({ volumes = [] }) => volumes).filter((volume) => volume.startsWith('./'))
  expect(mounted.filter((volume) => !existsSync(join(root, 'deploy', volume.split(':')[0])))).toEqual([])
  expect(all.flatMap(({ ports = [] }) => ports).filter((port) => !port.startsWith('127.0.0.1:'))).toEqual([])
})

test('the Kubernetes objects select the pod, whose port is the default', () => {
  const selectors = [deployment, ...others].map(({ spec: { selector } }) => selector.matchLabels ?? selector)
  expect(selectors).toEqual(Array(3).fill(deployment.spec.template.metadata.labels))
  expect(container.ports[0].containerPort).toBe(
    optionsFromEnv({ KAFKA_BROKERS: 'a:1', MYSQL_URL: 'mysql://a@b/c' }).http.port,
  )
})

test('each alert has a test and an entry in the runbooks', () => {
  const [{ rules }] = parse(read('deploy/prometheus/alerts.yml')).groups
  const tested = parse(read('deploy/prometheus/alerts.test.yml')).tests.map((each) => each.alert_rule_test[1].alertname)
  const entries = [...read('docs/runbooks.md').matchAll(/^### (Millrace\w+)$/gm)].map(([, name]) => name)
  expect([tested, entries]).toEqual(Array(2).fill(rules.map(({ alert }) => alert)))
})
