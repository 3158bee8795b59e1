import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { aclOf, parseAclEntry } from '../../src/model/acl.ts';
import { END_BYTES, NewTarEntry, readTarEntry } from '../../src/stores/packs/tar.ts';

const bytes = (constraints) => fc.uint8Array(constraints).map((array) => Buffer.from(array));
const name = (maxLength) =>
  bytes({ min: 1, minLength: 1, maxLength, size: 'max' }).map((each) => each.toString('latin1'));
const principal = fc.oneof(fc.nat(2 ** 32 - 2), fc.constantFrom('hive', 'größe', 'n'.repeat(40)));
const ACL = aclOf(['user:7:rw-', 'user:hive:r--', 'group::---'].map(parseAclEntry));

const file = fc.record({
  path: name(300).map((path) => path.replace(/\/$/, '_')),
  mtimeUs: fc.oneof(
    fc.maxSafeInteger(),
    fc.nat().map((seconds) => seconds * 1e6),
  ),
  content: bytes({ maxLength: 1100, size: 'max' }),
  metadata: fc.record({
    mode: fc.nat(0o7777),
    owner: fc.record({ user: principal, group: principal }),
    acl: fc.constantFrom([], ACL),
    xattrs: fc.dictionary(
      name(20).map((each) => `user.${each}`),
      bytes({ maxLength: 1000, size: 'max' }).map((each) => each.toString('base64')),
      { maxKeys: 2 },
    ),
  }),
});

function archiveOf({ content, ...header }) {
  const entry = new NewTarEntry({ ...header, kind: 'file', sizeBytes: content.length }, content);
  const archive = Buffer.alloc(entry.lengthBytes + END_BYTES);
  entry.writeTo(archive, 0);
  return archive;
}

test('an entry reads back as it was written, and not at all if it is cut short', () => {
  fc.assert(
    fc.property(file, (written) => {
      const archive = archiveOf(written);
      expect(readTarEntry(archive)).toMatchObject({ ...written, lengthBytes: archive.length - END_BYTES });
      expect(readTarEntry(archive.subarray(0, -END_BYTES - 1))).toBeUndefined();
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("GNU tar shows large ids, names and times, and gives the owning group no more than the ACL's entry for it", () => {
  const metadata = { mode: 0o660, owner: { user: 4_000_000_000, group: 'n'.repeat(40) }, acl: ACL };
  const input = archiveOf({ path: 'file', mtimeUs: 9_000_000_000_000_001, content: Buffer.from('text'), metadata });
  expect(execFileSync('tar', ['-tv', '--utc', '--full-time'], { input, encoding: 'utf8' })).toMatch(
    /^-rw------- 4000000000\/n{40} 4 2255-03-14 16:00:00.000001 file\n$/,
  );
});
