import assert from 'node:assert/strict'
import { sleep } from '../../core/clock.ts'
import { partitionOf } from '../../core/partitioner.ts'
import { dependency, json, RecordError, store, topic, topology } from '../../index.ts'
import { redrive } from '../../runtime/admin/dead-letters.ts'
import { shed } from '../../runtime/admin/shed.ts'
import type { Scenario } from './scenario.ts'
import type { World } from './world.ts'

const KEYS = ['k0', 'k1', 'k2', 'k3', 'k4']
const POLL_MS = 1000
const SETTLE_MS = 5000
const MOST_SETTLES = 60

const [events, results, audits] = ['events', 'results', 'audits'].map((name) =>
  topic(name, { value: json(), partitioner: 'java' }),
)
const finished = store('finished')

/** Leaders call a remote that is slow, fails, hangs and goes down. Followers report how many leaders they saw. */
export class CallScenario implements Scenario {
  readonly topology
  readonly #world: World
  readonly #partitions: number
  readonly #holds: boolean
  readonly #sent: { id: number; key: string; leads: boolean; bad: boolean }[] = []
  /** By idempotency key, in the order of their first success. */
  readonly #applied = new Map<string, number>()
  #mended = false
  #calm = false
  #downUntil = 0

  constructor(world: World, partitions: number) {
    const { dice } = world
    this.#world = world
    this.#partitions = partitions
    this.#holds = dice.chance(0.4)
    for (const { name } of [events, results, audits]) world.createTopic(name, partitions)
    world.commandsEveryMs = POLL_MS
    const via = dependency('remote', {
      concurrency: dice.pick([1, 3, 16]),
      timeout: '1s',
      retry: { attempts: 1000, backoff: ['50ms', '1s'] },
      breaker: { minCalls: 4, openFor: '1s', probes: dice.pick([1, 3]) },
    })
    const [maxPending, gap] = [dice.pick([2, 1000]), dice.pick([undefined, '1s', { records: 3 }])]
    this.topology = topology('simulated', (builder) => {
      const { lead, follow } = builder
        .stream(events, { onError: this.#holds ? 'hold-key' : 'dead-letter' })
        .groupByKey()
        .split({ lead: ({ leads }) => leads, follow: () => true })
      const called = lead.mapAsync('call', (event, call) => this.#answer(event, call), { via, maxPending })
      called.to(results)
      const table = called.aggregate(
        finished,
        () => 0,
        (count) => count + 1,
      )
      follow
        .after('wait', table, { gap, maxWait: '1d' })
        .leftJoin(table, ({ id }, saw = 0) => ({ id, saw }))
        .to(audits)
    })
  }

  play() {
    const world = this.#world
    const { dice, clock } = world
    for (let left = dice.below(5); left > 0; left--) {
      const leads = dice.chance(0.6)
      const event = { id: this.#sent.length, key: dice.pick(KEYS), leads, bad: leads && dice.chance(0.04) }
      this.#sent.push(event)
      world.send(events.name, partitionOf('java', event.key, this.#partitions), JSON.stringify(event), event.key)
    }
    if (dice.chance(0.04)) {
      this.#downUntil = clock.now() + dice.below(8000)
      world.note('remote-outage', `until ${this.#downUntil}`)
    }
    if (dice.chance(0.03)) this.#meanwhile(shed(world.servers, 'normal', { for: '2s' }))
    if (dice.chance(0.1)) this.#meanwhile(redrive(world.servers, {}, {}))
  }

  async check() {
    const world = this.#world
    this.#calm = true
    this.#mended = this.#holds
    const due = this.#sent.filter(({ bad }) => this.#holds || !bad)
    const read = () => [results, audits].map(({ name }) => world.read(name).map(({ text }) => JSON.parse(text)))
    for (let turn = 0; turn === 0 || (turn < MOST_SETTLES && read().flat().length < due.length); turn++) {
      if (this.#holds) this.#meanwhile(redrive(world.servers, {}, {}))
      await world.advance(SETTLE_MS)
    }
    await world.advance(SETTLE_MS)

    const [gotResults, gotAudits] = read()
    for (const key of KEYS) {
      const ofKey = (ids: number[]) => ids.filter((id) => this.#sent[id].key === key)
      const idsOf = (list) => ofKey(list.map(({ id }) => id))
      const leaders = idsOf(due.filter(({ leads }) => leads))
      assert.deepEqual(idsOf(gotResults), leaders, 'each result is published once, in order')
      assert.deepEqual(ofKey([...this.#applied.values()]), leaders, 'the remote applies each once, in order')
      assert.deepEqual(
        idsOf(gotAudits),
        idsOf(due.filter(({ leads }) => !leads)),
        'each follower passes once, in order',
      )
      // A leader that is parked behind a dead letter counts as finished.
      if (this.#holds && this.#sent.some((event) => event.bad && event.key === key)) continue
      for (const { id, saw } of gotAudits.filter(({ id }) => this.#sent[id].key === key))
        assert.ok(saw >= leaders.filter((leader) => leader < id).length, `follower ${id} does not pass its leaders`)
    }
    for (const { id, call } of gotResults) assert.equal(this.#applied.get(call), id, 'a result is that of its call')
    const letters = await world.backend.deadLetters.read({ states: ['open', 'parked'] }, 0, Infinity)
    const dead = letters.map(({ value }) => JSON.parse(String(value)).id).sort((a, b) => a - b)
    const bad = this.#sent.filter((event) => !due.includes(event)).map(({ id }) => id)
    assert.deepEqual(dead, bad, 'the dead letters are the bad records')
  }

  async #answer({ id, bad }, { idempotencyKey }) {
    const { dice, clock } = this.#world
    const fault = !this.#calm && dice.chance(0.2) && dice.pick(['refuses', 'applies and fails', 'hangs'])
    this.#world.trace(`remote is called for ${id} and ${fault || 'answers'}`)
    if (clock.now() < this.#downUntil || fault === 'refuses') throw new Error('Down.')
    if (bad && !this.#mended) throw new RecordError('BAD_DATA', 'On purpose.')
    this.#applied.set(idempotencyKey, id)
    await sleep(clock, fault === 'hangs' ? 3000 : dice.pick([1, 5, 50, 400]))
    if (fault) throw new Error('No answer.')
    return { id, call: idempotencyKey }
  }

  #meanwhile(work: Promise<unknown>) {
    work.catch((error) => this.#world.defects.push(error))
  }
}
