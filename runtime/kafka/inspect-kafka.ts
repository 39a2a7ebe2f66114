import { AclOperations, metadataV12 } from '@platformatic/kafka'
import { type Finding, finding } from '../../core/finding.ts'
import type { Cluster } from './cluster.ts'
import { describeGroup } from './describe-group.ts'
import type { Topics } from './topics.ts'

const OPERATIONS = { Read: AclOperations.READ, Write: AclOperations.WRITE, Delete: AclOperations.DELETE }
export type Operation = keyof typeof OPERATIONS

function rightsFinding(subject: string, rights: number, needed: readonly Operation[]): Finding {
  const missing = needed.filter((operation) => !(rights & (1 << OPERATIONS[operation])))
  return finding(
    subject,
    'fail',
    missing.length > 0 && `Grant ${missing.join(', ')} to this user.`,
    `The user may ${needed.join(', ')}.`,
  )
}

/** Checks the user's rights, and the settings that Kafka's durability rests on. It passes over topics that do not exist. */
export async function inspectKafka(
  cluster: Cluster,
  topics: Topics,
  group: string,
  needs: ReadonlyMap<string, readonly Operation[]>,
): Promise<Finding[]> {
  const infos = await topics.describe([...needs.keys()])
  const names = [...infos.keys()]
  const configs = await topics.configsOf(names)
  const { body } = await cluster.anyBroker((address) =>
    cluster.lookups.ask(address, (to) => metadataV12.api.async(to, names, false, true)),
  )
  const rights = new Map(body.topics.map(({ name, topicAuthorizedOperations }) => [name, topicAuthorizedOperations]))
  const listed = (wanted: readonly string[], problem: string): string | false =>
    wanted.length > 0 && `${problem}: ${wanted.join(', ')}.`
  const unclean = names.filter((name) => configs.get(name)?.['unclean.leader.election.enable'] === 'true')
  const single = names.filter(
    (name) => Math.min(infos.get(name)?.replicas ?? 1, Number(configs.get(name)?.['min.insync.replicas'])) < 2,
  )
  const ofGroup = rightsFinding(`group ${group}`, (await describeGroup(cluster, group)).rights, ['Read'])
  if (names.length === 0) return [ofGroup]
  return [
    ofGroup,
    ...names.map((name) => rightsFinding(`topic ${name}`, rights.get(name) ?? 0, needs.get(name) ?? [])),
    finding(
      'Kafka elections',
      'fail',
      listed(unclean, 'Unclean leader election can drop acknowledged records of'),
      'They are clean.',
    ),
    finding(
      'Kafka replicas',
      'warn',
      listed(single, 'One broker alone may acknowledge a record of'),
      'Two or more acknowledge each record.',
    ),
  ]
}
