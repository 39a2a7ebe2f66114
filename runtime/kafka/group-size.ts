import { describeGroupsV5 } from '@platformatic/kafka'
import type { Cluster } from './cluster.ts'
import { Coordinator } from './coordinator.ts'
import { refusalError } from './setback.ts'

export function groupSize(cluster: Cluster, group: string): Promise<number> {
  const coordinator = new Coordinator(cluster, 'group', group)
  return cluster.lifetime.persist(async () => {
    const { body, refusals } = await coordinator.ask(cluster.lookups, (to) =>
      describeGroupsV5.api.async(to, [group], false),
    )
    if (refusals.length > 0) throw refusalError(refusals[0], `describe group "${group}"`)
    return body.groups[0].members.length
  })
}
