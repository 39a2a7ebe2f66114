import { expect, test } from 'vitest'
import { checkOptions } from '../core/options.ts'
import { mysqlOptions } from '../state/mysql/mysql-options.ts'
import { parseMysqlUrl } from '../state/mysql/mysql-url.ts'

test.each([
  ['mysql://me@db/shop', { host: 'db', port: 3306, user: 'me', password: '', database: 'shop' }],
  ['mysql://me:p%2F%25%23%C3%A0@db:3307/my%20shop', { port: 3307, password: 'p/%#à', database: 'my shop' }],
  ['mysql://me:p@ss:word@db/shop', { host: 'db', password: 'p@ss:word' }],
  ['mysql://me@[::1]:3307/shop', { host: '::1', port: 3307 }],
])('%s is understood', (url, address) => {
  expect(parseMysqlUrl(url)).toMatchObject(address)
})

test.each([
  [{ url: 'mysql://me:hunter2@db' }, 'name of a database'],
  [{ url: 'mysql://me:hunter2@db/' }, 'name of a database'],
  [{ url: 'mysql://db/shop' }, 'must name a user'],
  [{ url: 'postgres://me:hunter2@db/shop' }, 'mysql://user:password@host'],
  [{ url: 'mysql://me:hunter2@db:99999/shop' }, 'mysql://user:password@host'],
  [{ url: 'mysql://me:hunter2@db/shop?ssl=true&charset=utf8' }, 'remove "ssl", "charset"'],
  [{ url: 'mysql://me:hunter2%@db/shop' }, '%25'],
  [{ url: 'mysql://me:hunter2/x@db/shop' }, '%2F'],
  [{ url: 'mysql://me:12?hunter2@db/shop' }, '%3F'],
  [{ url: 'mysql://me@db/shop', tls: 'yes' }, 'must be true, false'],
  [{ url: 'mysql://me@db/shop', tls: null }, 'must be true, false'],
  [{ url: 'mysql://me@db/shop', tls: { passphrase: 'hunter2', minDHSize: 1 } }, 'cannot have minDHSize'],
  [{ url: 'mysql://me@db/shop', migrate: 'never' }, '"apply" or "verify"'],
])('%j is refused without showing the password', (options, advice) => {
  const check = () => checkOptions('Bad options', mysqlOptions, options)
  expect(check).toThrow(advice)
  expect(check).not.toThrow('hunter2')
})
