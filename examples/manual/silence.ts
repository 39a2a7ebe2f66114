import { json, type Processor, store, topic, topology } from 'millrace'

export const readings = topic('readings', { value: json<number>() })
export const alerts = topic('alerts', { value: json<{ sensor: string; last?: number }>() })

const last = store<number>('last-reading', { retention: '7d' })

const watch: Processor<number, { sensor: string; last?: number }, 'silent'> = {
  stores: [last],
  process({ value }, context) {
    context.state(last).set(value)
    context.schedule('silent', '10m')
  },
  punctuators: {
    keyed: {
      silent: {
        waitForCatchUp: true,
        fire(context) {
          context.forward({ sensor: context.key, last: context.state(last).get() })
        },
      },
    },
  },
}

export default topology('silence', (builder) => {
  builder.stream(readings).groupByKey().process('watch', watch).to(alerts)
})
