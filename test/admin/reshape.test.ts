import { expect, test } from 'vitest'
import { store, topology } from '../../index.ts'
import { readAdminHost } from '../../runtime/admin/admin-host.ts'
import { dropState, renameState } from '../../runtime/admin/reshape-state.ts'
import { adding, input, output, scene, sums } from '../runtime/scene.ts'

const batching = (name) =>
  topology('job', (builder) =>
    builder
      .stream(input)
      .groupByKey()
      .batch(name, { maxWait: '10m', id: String })
      .mapValues(({ items }) => items.length)
      .to(output),
  )
const hostOf = (stage) => readAdminHost(stage.world.servers)

test('a renamed step keeps its open batch, its ids and its counts, and the old code is refused', async () => {
  const stage = await scene(batching('old'))
  await stage.send(1)
  await expect(renameState(await hostOf(stage), 'old', 'new', {})).rejects.toMatchObject({ code: 'APP_RUNNING' })
  await stage.stop()
  await expect(renameState(await hostOf(stage), 'old-open', 'new', {})).rejects.toThrow('Rename the step')
  await renameState(await hostOf(stage), 'old', 'new', {})
  expect(await stage.admin.pending('new', 'key')).toMatchObject({ count: 1 })
  await expect(stage.rehearse(batching('old'))).rejects.toMatchObject({ code: 'TOPOLOGY_CHANGED' })
  await stage.start(batching('new'))
  for (const value of [1, 2]) await stage.send(value)
  expect((await stage.world.reconcile()).imbalances).toEqual([])
  await stage.world.advance(600_000)
  expect(stage.outputs()).toEqual([2])
})

test('an instance that was frozen through a rename does not go on under the old names', async () => {
  const stage = await scene()
  await stage.send(1)
  stage.machine.freeze(40_000)
  await stage.settle()
  await renameState(await hostOf(stage), 'total', 'sum', {})
  await stage.send(10)
  await stage.settle()
  expect([await stage.stops(), stage.outputs()]).toEqual([['LAYOUT_CHANGED'], [1]])
})

test('only a store that the topology no longer has can be dropped', async () => {
  const extra = store('extra')
  const noting = { stores: [extra], process: ({ value }, context) => void context.state(extra).set(value) }
  const wider = topology('sums', (builder) => {
    const grouped = builder.stream(input).groupByKey()
    grouped.process('add', adding).to(output)
    grouped.process('note', noting)
  })
  const stage = await scene()
  for (const job of [wider, sums]) {
    await stage.stop()
    await stage.start(job)
    await stage.send(1)
  }
  await stage.stop()
  expect(await Array.fromAsync(stage.admin.export('extra'))).toMatchObject([{ key: 'key', value: 1 }])
  await expect(dropState(await hostOf(stage), ['extra', 'total'], {})).rejects.toThrow('still uses "total"')
  await dropState(await hostOf(stage), ['extra'], {})
  expect((await stage.admin.stores()).map(({ name }) => name)).toEqual(['total'])
  await stage.start()
  await stage.send(1)
  expect(stage.outputs()).toEqual([1, 2, 3])
})

test('resume starts a task again that stopped because its code kept throwing', async () => {
  const picky = topology('job', (builder) =>
    builder
      .stream(input)
      .mapValues((value) => value.toFixed())
      .mapValues(Number)
      .to(output),
  )
  const stage = await scene(picky)
  for (let count = 0; count < 1000; count++) stage.world.send('input', 0, '"text"')
  await stage.send(7)
  expect((await stage.admin.status()).tasks).toMatchObject([{ state: 'stopped', code: 'THROWS_ON_EVERYTHING', lag: 1 }])
  await stage.admin.resume()
  expect([stage.outputs(), (await stage.admin.status()).problems]).toEqual([[7], []])
})

test('no code runs on a rename that was cut off, until it is run again', async () => {
  const stage = await scene(batching('old'))
  await stage.send(1)
  await stage.stop()
  const { backend } = stage.world
  backend.renameStores = () => Promise.reject(new Error('Cut off.'))
  await expect(renameState(await hostOf(stage), 'old', 'new', {})).rejects.toThrow('Cut off.')
  delete backend.renameStores
  await expect(stage.rehearse(batching('new'))).rejects.toMatchObject({ code: 'CHANGE_UNFINISHED' })
  await renameState(await hostOf(stage), 'old', 'new', {})
  await stage.start(batching('new'))
  await stage.world.advance(600_000)
  expect(stage.outputs()).toEqual([1])
})
