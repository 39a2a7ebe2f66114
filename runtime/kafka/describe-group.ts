import { describeGroupsV5 } from '@platformatic/kafka'
import type { Cluster } from './cluster.ts'
import { Coordinator } from './coordinator.ts'
import { refusalError } from './setback.ts'

export interface GroupDescription {
  readonly members: string[]
  /** A bit for each operation that this user may do. */
  readonly rights: number
}

export function describeGroup(cluster: Cluster, group: string): Promise<GroupDescription> {
  const coordinator = new Coordinator(cluster, 'group', group)
  return cluster.lifetime.persist(async () => {
    const { body, refusals } = await coordinator.ask(cluster.lookups, (to) =>
      describeGroupsV5.api.async(to, [group], true),
    )
    if (refusals.length > 0) throw refusalError(refusals[0], `describe group "${group}"`)
    const [{ members, authorizedOperations }] = body.groups
    return { members: members.map(({ memberId }) => memberId), rights: authorizedOperations }
  })
}
