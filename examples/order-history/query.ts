// Usage: query.ts CUSTOMER. It reads MySQL alone, so the app need not be running.
import { connectAdmin } from 'millrace'
import topology, { ongoing } from './ongoing.ts'

const { MYSQL_URL: url = '', MILLRACE_NAMESPACE } = process.env
const admin = await connectAdmin(topology, { mysql: { url }, namespace: MILLRACE_NAMESPACE || undefined })
try {
  console.log(JSON.stringify((await admin.get(ongoing, process.argv[2])) ?? []))
} finally {
  await admin.close()
}
