import { json, store, topic, topology, tumbling, type Windowed, windowStore } from 'millrace'

export const sales = topic('sales', { value: json<{ shop: string; cents: number }>() })
export const shops = topic('shops', { value: json<{ city: string }>() })
export const takings = topic('takings', { value: json<Windowed<number>>() })

export default topology('takings', (builder) => {
  const cities = builder.globalTable(shops, store<{ city: string }>('shops'))
  builder
    .stream(sales)
    .joinGlobal(
      cities,
      ({ shop }) => shop,
      ({ cents }, { city }) => ({ city, cents }),
    )
    .selectKey(({ city }) => city)
    .groupByKey()
    .window(tumbling('1m'), { grace: '10s', idle: '30s' })
    .aggregate(
      windowStore<number>('per-minute'),
      () => 0,
      (sum, { cents }) => sum + cents,
    )
    .final()
    .to(takings)
})
