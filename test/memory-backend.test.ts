import { expect, test } from 'vitest'
import { VirtualClock } from '../core/virtual-clock.ts'
import { MemoryBackend } from '../state/memory/memory-backend.ts'
import { backendContract } from './support/backend-contract.ts'
import { blockAt, CATALOG, COUNTS, deadLetter, FLUSH, ORDERS, own, row } from './support/checkpoints.ts'

function create(): MemoryBackend {
  return new MemoryBackend(new VirtualClock(Date.now()))
}

backendContract(create)

test('restoring a clone undoes everything written since, however often', async () => {
  const backend = create()
  await backend.register(CATALOG)
  const write = async (n: number) => {
    await (await own(backend)).commit({
      rows: { put: [row('a', `${n}`)] },
      deadlines: { put: [{ key: 'a', dueAt: n }] },
      blocks: [blockAt(n)],
      runs: { put: [{ id: n, count: 1, oldest: n, newest: n }] },
      pages: [{ run: 1, page: n, bytes: Buffer.from([n]) }],
      pending: { put: [{ key: 'a', blocks: [n] }] },
      deadLetters: [deadLetter()],
    })
    await backend.swapSetting('n', await backend.readSetting('n'), `${n}`)
    await backend.addCommand({ stage: 'main', partition: 0, step: 's', punctuator: 'p', key: `${n}` })
  }
  const read = () =>
    Promise.all([
      backend.readRows(COUNTS, [row('a')]),
      backend.readDeadlines(FLUSH, undefined, 9),
      backend.readBlocksAfter(ORDERS, 0, 9),
      backend.readRuns(ORDERS),
      backend.readPages(ORDERS, [{ run: 1, page: 2 }]),
      backend.readPending(ORDERS, ['a']),
      backend.deadLetters.read({}, 0, 9),
      backend.readSetting('n'),
      backend.readCommands(),
      backend.readTasks(),
    ])
  await write(1)
  const [before, dump] = [await read(), backend.clone()]
  for (let round = 0; round < 2; round++) {
    await write(2)
    expect(await read()).not.toEqual(before)
    backend.restore(dump)
    expect(await read()).toEqual(before)
  }
})

test('a commit that uses an unregistered name writes nothing', async () => {
  const backend = create()
  await backend.register({ ...CATALOG, ledgers: [] })
  const task = await own(backend)
  await expect(task.commit({ rows: { put: [row('a')] } })).rejects.toMatchObject({ code: 'NOT_REGISTERED' })
  expect(await backend.readRows(COUNTS, [row('a')])).toEqual([])
  expect(await backend.readTasks()).toMatchObject([{ checkpoint: 0 }])
})
