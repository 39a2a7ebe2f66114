import { randomBytes } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'
import { beforeEach, describe, expect, test } from 'vitest'
import { FencedError } from '../../core/errors.ts'
import type { Backend, OutboxBatch } from '../../state/backend.ts'
import { CATALOG, COUNTS, checkpoint, deadLetter, FLUSH, own, row } from './checkpoints.ts'
import { operatorContract } from './operator-contract.ts'
import { stateContract } from './state-contract.ts'

const OWNER = { token: 'next', transactionalId: 'tx-next' }

function batch(text: string): OutboxBatch {
  return { topic: 'out', partition: text.length, batch: Buffer.from(text) }
}

/** What every backend promises. `create` gives the backend of a new app, and closes it after the test. */
export function backendContract(create: () => Backend): void {
  let backend: Backend

  beforeEach(async () => {
    backend = create()
    await backend.open()
    await backend.register(CATALOG)
  })

  stateContract(() => backend)
  operatorContract(() => backend)

  test('the time is in milliseconds since the epoch', async () => {
    expect(Math.abs((await backend.now()) - Date.now())).toBeLessThan(60_000)
  })

  test('a name cannot be used before it is registered', async () => {
    const shard = { name: 'later', partition: 0 }
    await expect(backend.readRows(shard, [row('a')])).rejects.toMatchObject({ code: 'NOT_REGISTERED' })
    await backend.register({ ...CATALOG, expiring: [], rows: ['later'], deadlines: [], ledgers: [] })
    expect(await backend.readRows(shard, [row('a')])).toEqual([])
  })

  test('opening and registering again keeps the state', async () => {
    await (await own(backend)).commit({ rows: { put: [row('a')] } })
    await backend.open()
    await backend.register(CATALOG)
    expect(await backend.readRows(COUNTS, [row('a')])).toEqual([row('a')])
  })

  describe('settings', () => {
    test('a swap writes only over the expected value', async () => {
      expect(await backend.swapSetting('id', 'old', 'new')).toBeUndefined()
      expect(await backend.swapSetting('id', undefined, 'Hà')).toBe('Hà')
      expect(await backend.swapSetting('id', undefined, 'other')).toBe('Hà')
      expect(await backend.swapSetting('id', 'Hà ', 'other')).toBe('Hà')
      expect(await backend.swapSetting('id', 'Hà', '')).toBe('')
      expect(await backend.readSetting('id')).toBe('')
      expect(await backend.readSetting('ID')).toBeUndefined()
    })

    test('racing swaps agree on one winner', async () => {
      const stored = await Promise.all([...'abcdef'].map((value) => backend.swapSetting('id', undefined, value)))
      expect([...new Set(stored)]).toEqual([await backend.readSetting('id')])
    })
  })

  describe('tasks', () => {
    test('a claim creates tasks, and returns them in the order given', async () => {
      const tasks = [
        { stage: 'b', partition: 10 },
        { stage: 'B', partition: 10 },
        { stage: 'b', partition: 2 },
      ]
      expect(await backend.claim(tasks, OWNER)).toEqual(tasks.map((task) => ({ ...task, checkpoint: 0, outbox: [] })))
      const stored = await backend.readTasks()
      expect(new Set(stored)).toEqual(
        new Set(tasks.map((task) => ({ ...task, checkpoint: 0, transactionalId: 'tx-next' }))),
      )
    })

    test("a new owner gets the last checkpoint, its outbox in order, and the last owner's id", async () => {
      const task = await own(backend)
      const outbox = [batch('zz'), batch(''), batch('a')]
      await task.commit({ outbox: [...outbox, batch('replaced')] })
      await task.commit({ progress: '{"hà":1}', outbox })
      const transactionalId = `tx-${task.claim.token}`
      expect(await backend.claim([task.claim], OWNER)).toEqual([
        { stage: 'main', partition: 0, checkpoint: 2, progress: '{"hà":1}', transactionalId, outbox },
      ])
    })

    test('an outbox holds megabytes', async () => {
      const task = await own(backend)
      const outbox = [3e6, 5, 6e6].map((size) => ({ topic: 'out', partition: 1, batch: randomBytes(size) }))
      await task.commit({ outbox })
      const [stored] = await backend.claim([task.claim], OWNER)
      expect(isDeepStrictEqual(stored.outbox, outbox)).toBe(true)
    })

    test('one commit takes many tasks on, each with its own progress and outbox', async () => {
      const tasks = Array.from({ length: 70 }, (_, at) => ({ stage: `s${at % 2}`, partition: 40 - (at >> 1) }))
      await backend.claim(tasks, OWNER)
      const changes = tasks.map((_, at) => ({ progress: `${at}`, outbox: [batch(`${at}`)] }))
      await backend.commit(tasks.map((task, at) => checkpoint({ ...task, token: 'next', checkpoint: 0 }, changes[at])))
      expect(await backend.claim(tasks, OWNER)).toMatchObject(changes)
    })

    test.each([
      ['token', { token: 'other' }],
      ['checkpoint number', { checkpoint: 1 }],
      ['task', { partition: 9 }],
    ])('one wrong %s fences the whole commit', async (_, wrong) => {
      const [good, bad] = [await own(backend, 0), await own(backend, 1)]
      const changes = {
        rows: { put: [row('a')] },
        deadlines: { put: [{ key: 'a', dueAt: 1 }] },
        deadLetters: [deadLetter()],
      }
      const commit = backend.commit([checkpoint(good.claim, changes), checkpoint({ ...bad.claim, ...wrong })])
      await expect(commit).rejects.toThrow(FencedError)
      await good.commit()
      expect(await backend.readRows(COUNTS, [row('a')])).toEqual([])
      expect(await backend.readDeadlines(FLUSH, undefined, 9)).toEqual([])
      expect(await backend.deadLetters.read({}, 0, 9)).toEqual([])
    })

    test('a deposed owner cannot commit', async () => {
      const deposed = await own(backend)
      await own(backend)
      await expect(deposed.commit()).rejects.toThrow(FencedError)
    })

    test('of the same commit sent twice at once, one is fenced', async () => {
      const same = [checkpoint((await own(backend)).claim)]
      const outcomes = await Promise.allSettled([backend.commit(same), backend.commit(same)])
      expect(outcomes.flatMap((each) => (each.status === 'rejected' ? [each.reason.code] : []))).toEqual([
        'STALE_CLAIM',
      ])
    })

    test.each(['clearOutboxes', 'release'] as const)('%s passes over claims that are out of date', async (call) => {
      const tasks = [await own(backend, 0), await own(backend, 1), await own(backend, 2)]
      for (const task of tasks) await task.commit({ outbox: [batch('a'), batch('b')] })
      const claims = [tasks[0].claim, { ...tasks[1].claim, token: 'other' }, { ...tasks[2].claim, checkpoint: 0 }]
      await backend[call](claims)
      const stored = await backend.claim(claims, OWNER)
      expect(stored.map(({ outbox }) => outbox.length)).toEqual([0, 2, 2])
      expect(stored.map(({ transactionalId }) => !transactionalId)).toEqual([call === 'release', false, false])
    })

    test('an owner goes on after clearing, but not after releasing', async () => {
      const task = await own(backend)
      await backend.clearOutboxes([task.claim])
      await task.commit()
      await backend.release([task.claim])
      await expect(task.commit()).rejects.toThrow(FencedError)
    })

    test('changing a batch after its commit or claim leaves the outbox alone', async () => {
      const [task, sent] = [await own(backend), batch('abc')]
      await task.commit({ outbox: [sent] })
      sent.batch.fill(0)
      const [first] = await backend.claim([task.claim], OWNER)
      first.outbox[0].batch.fill(0)
      expect(await backend.claim([task.claim], OWNER)).toMatchObject([{ outbox: [batch('abc')] }])
    })

    test('calls with no tasks do nothing', async () => {
      await Promise.all([backend.commit([]), backend.clearOutboxes([]), backend.release([])])
      expect(await backend.claim([], OWNER)).toEqual([])
      expect(await backend.readTasks()).toEqual([])
    })
  })

  test('commands wait in order until a checkpoint carries them out', async () => {
    const command = { stage: 'main', partition: 0, step: 'batch', punctuator: 'flush', key: "Hà's" }
    const ids: number[] = []
    for (let count = 0; count < 3; count++) ids.push(await backend.addCommand(command))
    await (await own(backend)).commit({ commands: [ids[1]] })
    expect(await backend.readCommands()).toEqual([ids[0], ids[2]].map((id) => ({ ...command, id })))
  })

  test('rows can be scanned a page at a time, renamed and dropped', async () => {
    const put = ['a', 'b', 'c'].flatMap((key) =>
      ['', 'x'].map((subKey) => ({ key, subKey, value: '1', expiresAt: Infinity })),
    )
    await (await own(backend)).commit({ rows: { put } })
    await backend.renameStores([
      ['counts', 'old'],
      ['flush', 'counts'],
    ])
    const shard = { name: 'old', partition: 0 }
    expect([...(await backend.scanRows(shard, undefined, 3)), ...(await backend.scanRows(shard, put[2], 9))]).toEqual(
      put,
    )
    expect(await backend.scanRows(COUNTS, undefined, 9)).toEqual([])
    for (const name of ['old', 'old']) await backend.dropStore(name)
    expect(await backend.readNames()).toEqual([
      { name: 'counts', isLedger: false },
      { name: 'orders', isLedger: true },
    ])
  })

  test('changes come back newest first', async () => {
    const changes = [1, 2, 3].map((at) => ({ at, by: "Hà's", command: 'pause', detail: 'a\nb' }))
    for (const change of changes) await backend.recordChange(change)
    expect(await backend.readChanges(2)).toEqual([changes[2], changes[1]])
  })

  describe('dead letters', () => {
    test('come back as they went in, with empty apart from null', async () => {
      const bytes = Buffer.from([0, 0xff, 0x27, 0x5c])
      const empty = Buffer.alloc(0)
      const headers = [bytes, null, empty].map((value) => ['hà', value] as const)
      const deadLetters = [
        deadLetter(),
        deadLetter({ key: empty, value: empty, origin: { step: 'batch', punctuator: 'flush' } }),
        deadLetter({ key: bytes, value: bytes, headers }),
      ]
      await (await own(backend, 4)).commit({ deadLetters })
      expect(await backend.deadLetters.read({}, 0, 9)).toEqual(
        deadLetters.map(({ turn: _turn, ...letter }) => ({
          ...letter,
          stage: 'main',
          partition: 4,
          id: expect.any(Number),
        })),
      )
    })

    test('are filtered by step and whole key, and paged by id', async () => {
      const [a, b] = ['a', 'b'].map((end) => Buffer.from('k'.repeat(2000) + end))
      const fields = [{ key: a }, { key: b }, { key: a, step: 'other' }, {}, { key: a }]
      await (await own(backend)).commit({
        deadLetters: fields.map((each, at) => deadLetter({ ...each, code: `${at}` })),
      })
      const codes = async (...query: Parameters<Backend['deadLetters']['read']>) =>
        (await backend.deadLetters.read(...query)).map(({ code }) => code).join('')
      const [first] = await backend.deadLetters.read({}, 0, 1)
      expect(await codes({}, first.id, 2)).toBe('12')
      expect(await codes({ step: 'parse' }, 0, 9)).toBe('0134')
      expect(await codes({ key: a }, 0, 9)).toBe('024')
      expect(await codes({ step: 'parse', key: a }, first.id, 9)).toBe('4')
    })
  })
}
