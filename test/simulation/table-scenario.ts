import assert from 'node:assert/strict'
import { TableError } from '../../core/errors.ts'
import { redrive } from '../../runtime/admin/dead-letters.ts'
import { TABLE_LOCKED } from '../../state/table-session.ts'
import type { Scenario } from './scenario.ts'
import { type Delta, idOf, journal, latest, tableJob } from './table-job.ts'
import { checkTables, PATCHED } from './table-model.ts'
import type { World } from './world.ts'

const KEYS = 4
const POLL_MS = 1000
/** What a redrive lets through may wait at a gap that then times out, and need another. */
const LAST_REDRIVES = 3

/** Shuffled and repeated deltas, some failing and some refused, with locked tables and an operator who redrives. */
export class TableScenario implements Scenario {
  readonly topology
  readonly #world: World
  readonly #partitions: number
  readonly #histories: Delta[][] = Array.from({ length: KEYS }, () => [])
  readonly #unsent: Delta[] = []
  readonly #broken = new Set<string>()
  readonly #patched = new Set<string>()
  #lock = { table: '', until: 0 }

  constructor(world: World, partitions: number) {
    this.#world = world
    this.#partitions = partitions
    // With the short wait, gaps time out, and what they held comes back by redrive.
    this.topology = tableJob(this.#broken, world.dice.pick(['5s', '1h']))
    for (const topic of ['deltas', 'applied']) world.createTopic(topic, partitions)
    world.commandsEveryMs = POLL_MS

    const { tables } = world.backend
    const write = tables.write.bind(tables)
    tables.write = (table, ...rest) => {
      if (table.fullName !== this.#lock.table || world.clock.now() >= this.#lock.until) return write(table, ...rest)
      throw new TableError(TABLE_LOCKED, `Table "${table.fullName}" is locked.`)
    }
  }

  play() {
    const world = this.#world
    const { dice } = world
    for (let left = dice.below(3); left > 0; left--) this.#make()
    for (let left = dice.below(4); left > 0 && this.#unsent.length > 3; left--) this.#sendOne()
    if (dice.chance(0.15)) this.#broken.delete(dice.pick([...this.#broken]))
    if (dice.chance(0.25)) this.#meanwhile(this.#redrive(dice.chance(0.5) ? {} : { key: `key-${dice.below(KEYS)}` }))
    else if (dice.chance(0.1)) this.#meanwhile(this.#patch())
    if (dice.chance(0.03)) {
      this.#lock = { table: dice.pick([latest, journal]).fullName, until: world.clock.now() + dice.below(6000) }
      world.note('lock', this.#lock.table)
    }
  }

  /** Once with the failing deltas still holding their keys, and once with all of them mended. */
  async check() {
    const world = this.#world
    while (this.#unsent.length > 0) this.#sendOne()
    for (const mend of [false, true]) {
      if (mend) this.#broken.clear()
      for (let turn = 0; turn < LAST_REDRIVES; turn++) {
        this.#meanwhile(this.#redrive({}))
        await world.advance(3 * POLL_MS)
      }
      await this.#redriveUntried()
      await checkTables(world, this.#histories, this.#broken, this.#patched)
      const { steps, imbalances } = await world.reconcile()
      assert.deepEqual(imbalances, [], 'the books balance')
      if (mend) assert.ok(!steps.some(({ waiting }) => waiting !== 0), 'nothing is left waiting')
    }
  }

  #make() {
    const { dice } = this.#world
    const at = dice.below(KEYS)
    const history = this.#histories[at]
    const note = dice.chance(0.15) ? 'too long' : 'ok'
    const delta = { key: `key-${at}`, version: history.length + 1, amount: 1 + dice.below(1_000_000), note }
    history.push(delta)
    if (dice.chance(0.12)) this.#broken.add(idOf(delta))
    this.#unsent.push(...(dice.chance(0.2) ? [delta, delta] : [delta]))
  }

  #sendOne() {
    const { dice } = this.#world
    const [delta] = this.#unsent.splice(dice.below(this.#unsent.length), 1)
    this.#world.send('deltas', dice.below(this.#partitions), JSON.stringify(delta))
  }

  #meanwhile(work: Promise<unknown>) {
    work.catch((error) => this.#world.defects.push(error))
  }

  #redrive(filter, options = {}) {
    this.#world.trace(`redrive ${JSON.stringify({ ...filter, ...options })}`)
    return redrive(this.#world.servers, filter, options)
  }

  /** As their errors ask. With the rest, they would again wait behind their key's newer refused rows. */
  async #redriveUntried() {
    const world = this.#world
    const refused = await world.backend.deadLetters.read({ code: 'ROW_REFUSED', states: ['open'] }, 0, Infinity)
    for (const { id } of refused.filter(({ error }) => error.includes('not tried'))) {
      this.#meanwhile(this.#redrive({ id }))
      await world.advance(3 * POLL_MS)
    }
  }

  async #patch() {
    const refused = await this.#world.backend.deadLetters.read({ code: 'ROW_REFUSED', states: ['open'] }, 0, Infinity)
    const letter = refused.find(({ step }) => step.startsWith(journal.fullName))
    if (!letter) return
    const row = JSON.parse(String(letter.value))
    this.#patched.add(row.id)
    await this.#redrive({ id: letter.id }, { value: JSON.stringify({ ...row, note: PATCHED }) })
  }
}
