import type { AdEvents } from '../input/generated-ad-events.ts'
import type { Workload } from '../workloads.ts'
import { type Check, wrong } from './check.ts'

/** Each purchase comes once, with the campaign of its device's last click before the install. */
export function attributionCheck({ orders, history, events }: Workload): Check {
  const ads = orders as AdEvents
  const due = new Map<number, string>()
  for (let number = 0; number < history + events; number++) {
    const event = ads.event(number)
    if (event.type === 'purchase') due.set(number, `${ads.campaign(number)} ${event.cents}`)
  }
  return {
    accept(_, __, value) {
      const { id, campaign, cents } = JSON.parse(value)
      const number = Number(id)
      if (due.get(number) !== `${campaign} ${cents}`) wrong(`${value} should be ${due.get(number) ?? 'absent'}`)
      due.delete(number)
      return number
    },
    missing: () => (due.size > 0 ? `${due.size} purchases are missing` : undefined),
  }
}
