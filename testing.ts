export {
  type CrashOptions,
  type CrashPoint,
  type DriverOptions,
  type OutputRecord,
  type SendOptions,
  type TestDriver,
  testDriver,
} from './runtime/driver/test-driver.ts'
