import { readFileSync } from 'node:fs'
import { type Acl, AclOperations, AclPermissionTypes, ResourcePatternTypes, ResourceTypes } from '@platformatic/kafka'
import type { Scene } from './scene.ts'
import { uniqueName } from './services.ts'

const manual = readFileSync(new URL('../../docs/security.md', import.meta.url), 'utf8')

/** One operation of one row of the manual's table. */
export interface Right {
  readonly resource: string
  readonly name: string
  readonly pattern: string
  readonly operation: string
}

interface Names {
  readonly app: string
  readonly inputs: readonly string[]
  readonly outputs: readonly string[]
}

export const KAFKA_RIGHTS: readonly Right[] = [
  ...manual.replaceAll('`', '').matchAll(/^\| (\w+) \| (.+) \| (Literal|Prefixed) \| (.+) \|$/gm),
].flatMap(([, resource, name, pattern, operations]) =>
  operations.split(', ').map((operation) => ({ resource, name, pattern, operation })),
)

export const MYSQL_RIGHTS: string = /^GRANT (.+) ON /m.exec(manual)![1]

const constant = (word: string): string => word.replace(/\B[A-Z]/g, '_$&').toUpperCase()

/** For the user `app`. */
function aclsFor(rights: readonly Right[], { app, inputs, outputs }: Names): Acl[] {
  return rights.flatMap(({ resource, name, pattern, operation }) =>
    (name.startsWith('APP') ? [name.replace('APP', app)] : name === 'Each input' ? inputs : outputs).map(
      (resourceName) => ({
        resourceType: ResourceTypes[constant(resource)],
        resourceName,
        resourcePatternType: ResourcePatternTypes[constant(pattern)],
        operation: AclOperations[constant(operation)],
        principal: 'User:app',
        host: '*',
        permissionType: AclPermissionTypes.ALLOW,
      }),
    ),
  )
}

/** The topics come second, so the broker knows the rights by the time it serves them. */
export async function provide(
  scene: Scene,
  rights: readonly Right[],
  app: string,
  inputs: string[],
  outputs: string[],
): Promise<void> {
  await scene.admin.createAcls({ creations: aclsFor(rights, { app, inputs, outputs }) })
  await Promise.all([...inputs, ...outputs].map((name) => scene.createTopic(name)))
}

export function aclsOn({ group, input, output }: Scene, rights: readonly Right[]): Acl[] {
  return aclsFor(rights, { app: group, inputs: [input.name], outputs: [output.name] })
}

/** Takes a right on the scene's own input or output away. Returns what grants it again. */
export async function revoke(scene: Scene, operation: string, name: string): Promise<() => Promise<void>> {
  const acls = aclsOn(
    scene,
    KAFKA_RIGHTS.filter((right) => right.operation === operation && right.name.startsWith(name)),
  )
  await scene.admin.deleteAcls({ filters: acls })
  // A broker applies changes in order, so it has this one once it serves a later topic.
  await scene.createTopic(uniqueName('later'))
  return () => scene.admin.createAcls({ creations: acls })
}
