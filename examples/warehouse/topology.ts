import { settingsFrom } from './settings.ts'
import { warehouse } from './warehouse.ts'

export default warehouse(settingsFrom(process.env))
