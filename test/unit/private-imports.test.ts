// Tests the private parts of libraries that the `*-internals.ts` modules use. A failure here means that an upgrade has
// removed or changed one.

import { generateKeyPairSync, randomFillSync } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import { promisify } from 'node:util';
import { GetBucketVersioningCommand } from '@aws-sdk/client-s3';
import OssClient from 'ali-oss';
import ssh2 from 'ssh2';
import * as undici from 'undici';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { LOOPBACK } from '../../scripts/lab/loopback.ts';
import { requireFtpInternals } from '../../src/stores/fs/ftp/basic-ftp-internals.ts';
import { SftpInternals } from '../../src/stores/fs/sftp/ssh2-internals.ts';
import { Agent, buildConnector, ProxyAgent } from '../../src/stores/net/undici-internals.ts';
import { OssInternals } from '../../src/stores/object/oss/ali-oss-internals.ts';
import { fetchSession } from '../../src/stores/object/oss/alicloud-credentials-internals.ts';
import { createRelayedClient, relayOptions } from '../../src/stores/object/s3/aws-sdk-internals.ts';
import { httpProxy } from '../support/http-proxy.ts';
import { stopAfterTest } from '../support/server-lifetime.ts';

const OK = 0;
const PERMISSION_DENIED = 3;
const VERSIONING_RESPONSE = {
  status: 200,
  headers: {},
  text: '<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>',
};

test('only the internals modules import private paths or read private fields', () => {
  const privateUse = /from '[@a-z][^']*\/(lib|dist[\w-]*)\/|\._[a-z]/;
  const offenders = fs
    .readdirSync('src', { recursive: true })
    .filter((path) => path.endsWith('.ts') && !path.endsWith('-internals.ts'))
    .filter((path) => privateUse.test(fs.readFileSync(`src/${path}`, 'utf8')));
  expect(offenders).toEqual([]);
});

describe('ssh2', () => {
  /** Opens an SFTP channel to a server on loopback that announces no extensions. */
  async function openChannel(serve = () => {}) {
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    const server = new ssh2.Server({ hostKeys: [privateKey.export({ type: 'sec1', format: 'pem' })] }, (connection) =>
      connection
        .on('error', () => {})
        .on('authentication', (request) => request.accept())
        .on('session', (acceptSession) => acceptSession().on('sftp', (acceptSftp) => serve(acceptSftp()))),
    );
    await once(server.listen(0, LOOPBACK), 'listening');
    const client = new ssh2.Client().connect({ host: LOOPBACK, port: server.address().port, username: 'me' });
    onTestFinished(() => {
      client.end();
      server.close();
    });
    await once(client, 'ready');
    return promisify(client.sftp).call(client);
  }

  test('ferry reads the same table of extensions as the library', async () => {
    const sftp = await openChannel();
    const internals = new SftpInternals(sftp);
    const fsync = () => sftp.ext_openssh_fsync(Buffer.from('handle'), () => {});
    expect(internals.hasExtension('fsync')).toBe(false);
    expect(fsync).toThrow('does not support');
    sftp._extensions['fsync@openssh.com'] = '1';
    expect(internals.hasExtension('fsync')).toBe(true);
    expect(fsync).not.toThrow();
  });

  test('has a request limit and a window that can be enlarged', async () => {
    const internals = new SftpInternals(await openChannel());
    expect(internals.maxRequestBytes).toBeGreaterThan(30_000);
    expect(() => internals.enlargeWindow(1024)).not.toThrow();
  });

  test("ferry's writes arrive whole and in order, also when they overfill the window", async () => {
    const received = [];
    const sftp = await openChannel((server) =>
      server.on('WRITE', (id, handle, offset, data) => {
        received.push([String(handle), offset, data.toString('base64')]);
        server.status(id, received.length === 1 ? PERMISSION_DENIED : OK);
      }),
    );
    const internals = new SftpInternals(sftp);
    const libraryWrite = vi.spyOn(sftp, 'write');
    // A request is then larger than a packet, as it is with OpenSSH.
    sftp.outgoing.packetSize = 10_000;
    const write = promisify(internals.write).bind(internals);
    const data = Buffer.alloc(30_000);
    const sent = [];
    const writes = Array.from({ length: 100 }, (_, index) => {
      const offset = 2 ** 32 + index * data.length;
      sent.push(['handle', offset, randomFillSync(data).toString('base64')]);
      return write(Buffer.from('handle'), data, offset).then(
        () => OK,
        (error) => error.code,
      );
    });
    expect(await Promise.all(writes)).toEqual([PERMISSION_DENIED, ...Array(99).fill(OK)]);
    expect(received).toEqual(sent);
    // The window of 2 MiB has room for 69 requests.
    expect(libraryWrite).toHaveBeenCalledTimes(31);
  });

  test.each([
    '_extensions',
    '_maxReadLen',
    '_maxWriteLen',
    '_writeReqid',
    '_requests',
    '_buffer',
    '_protocol',
    'outgoing',
  ])('without %s is refused', async (part) => {
    const sftp = await openChannel();
    expect(() => new SftpInternals({ ...sftp, [part]: undefined })).toThrow(`version of ssh2 lacks ${part}`);
  });
});

test("undici's private modules hold the same values as its public index", () => {
  expect([Agent, ProxyAgent, buildConnector]).toEqual([undici.Agent, undici.ProxyAgent, undici.buildConnector]);
});

test('basic-ftp has its transfer functions', () => {
  expect(requireFtpInternals).not.toThrow();
});

describe('ali-oss', () => {
  test("signs a request, and sends through ferry's transport only", async () => {
    const server = await stopAfterTest(httpProxy(0, () => ({ status: 400 })));
    const options = { accessKeyId: 'id', accessKeySecret: 'secret', region: 'oss-test', bucket: 'bucket' };
    const library = new OssInternals(new OssClient({ ...options, endpoint: `http://${server.address}`, cname: true }));
    const parts = { headers: { 'x-oss-date': '20250101T000000Z' }, queries: {} };
    expect(library.sign('GET', parts, 'bucket', 'key')).toMatch(/^OSS4-HMAC-SHA256 Credential=id\/20250101\/test\//);
    const client = library.withTransport(async () => VERSIONING_RESPONSE);
    expect(await client.getBucketVersioning('bucket')).toMatchObject({ versionStatus: 'Enabled' });
    expect(server.requests).toEqual([]);
  });

  test('without its private methods is refused', () => {
    expect(() => new OssInternals({})).toThrow('version of ali-oss lacks authorizationV4');
  });
});

test("a provider of Alibaba's credentials without its private methods is refused", () => {
  expect(() => fetchSession({}, {})).toThrow('version of @alicloud/credentials lacks doRequest');
});

test("the AWS SDK passes ferry's options to the request handler", async () => {
  const client = createRelayedClient();
  const send = (options) => client.send(new GetBucketVersioningCommand({ Bucket: 'unused' }), options);
  const relay = async () => VERSIONING_RESPONSE;
  expect(await send(relayOptions({ relay, key: '' }))).toMatchObject({ Status: 'Enabled' });
  await expect(send({})).rejects.toThrow('version of @aws-sdk/client-s3 lacks');
});
