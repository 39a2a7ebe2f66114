import { testDriver } from 'millrace/testing'
import { expect, test } from 'vitest'
import { dedupe } from '../../examples/manual/dedupe.ts'
import perCity, { sales, shops, takings } from '../../examples/manual/sales.ts'
import silence, { alerts, readings } from '../../examples/manual/silence.ts'
import { A, numbers, output, pipeline } from './fixtures.ts'

test('a sensor is reported ten minutes after its last reading', async () => {
  await using driver = await testDriver(silence)
  for (const reading of [20, 21]) {
    await driver.send(readings, reading, A)
    await driver.advance('9m')
  }
  expect(driver.read(alerts)).toEqual([])
  await driver.advance('2m')
  expect(driver.read(alerts)).toEqual([{ sensor: 'a', last: 21 }])
})

test('dedupe passes each id once', async () => {
  const app = pipeline((stream) =>
    stream
      .mapValues((n) => ({ id: String(n) }))
      .groupByKey()
      .process('dedupe', dedupe),
  )
  await using driver = await testDriver(app)
  for (const n of [1, 2, 1]) await driver.send(numbers, n, A)
  expect(driver.read(output)).toEqual([{ id: '1' }, { id: '2' }])
})

test("a city's takings come out once its minute is over", async () => {
  await using driver = await testDriver(perCity)
  for (const key of ['north', 'south']) await driver.send(shops, { city: 'Huế' }, { key })
  for (const shop of ['north', 'south']) await driver.send(sales, { shop, cents: 250 })
  await driver.advance('71s')
  expect(driver.readRecords(takings)).toMatchObject([{ key: 'Huế', value: { value: 500 } }])
})
