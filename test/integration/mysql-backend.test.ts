import { beforeAll, describe, onTestFinished } from 'vitest'
import { silentLogger } from '../../core/logger.ts'
import { createMysqlBackend } from '../../state/mysql/mysql-backend.ts'
import { backendContract } from '../support/backend-contract.ts'
import { freshDatabase, mysqlUrl, uniqueName } from '../support/services.ts'

describe.skipIf(!mysqlUrl)('the MySQL backend', () => {
  let url: string

  beforeAll(async () => {
    url = await freshDatabase()
  })

  backendContract(() => {
    const backend = createMysqlBackend(uniqueName('app'), { url }, silentLogger)
    onTestFinished(() => backend.close())
    return backend
  })
})
