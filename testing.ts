export {
  type CrashOptions,
  type CrashPoint,
  type DriverOptions,
  type DriverSendOptions,
  type OutputRecord,
  type TestDriver,
  testDriver,
} from './runtime/driver/test-driver.ts'
