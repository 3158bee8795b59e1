// Tests the logins that renew by themselves. The vendors' libraries are real. The token services, the metadata services and
// the stores are stand-ins on loopback, whose tokens last for seconds.

import { X509Certificate, verify } from 'node:crypto';
import fs from 'node:fs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { RenewingLogin } from '../../src/stores/object/renewing-login.ts';
import { Server } from '../../scripts/lab/server.ts';
import { httpProxy } from '../support/http-proxy.ts';
import { MockOss } from '../support/mock-oss.ts';
import { openAsSource, signal } from '../support/open-store.ts';
import { stopAfterTest } from '../support/server-lifetime.ts';
import { ossStore } from '../support/test-stores.ts';
import { scratchDirectory } from '../support/trees.ts';

const LIFE_MS = 4000;
const MINUTE_MS = 60_000;
const json = (value) => ({ headers: { 'content-type': 'application/json' }, body: JSON.stringify(value) });
const mockServer = (answer) => stopAfterTest(httpProxy(0, answer));

function useFakeDate() {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => {
    vi.useRealTimers();
    vi.unstubAllEnvs();
  });
  return (ms) => vi.setSystemTime(Date.now() + ms);
}

function fileWith(content, name = 'file') {
  const path = `${scratchDirectory()}/${name}`;
  fs.writeFileSync(path, content, { mode: 0o700 });
  return path;
}

/** Issues tokens, and remembers the fields of each request for one. */
class TokenService {
  sessions = new Map();
  asked = [];

  issue({ url, headers, body }) {
    const id = `temporary-${this.sessions.size}`;
    const session = { id, secret: `secret-${id}`, token: `token-${id}`, expiresAtMs: Date.now() + LIFE_MS };
    this.sessions.set(id, session);
    const fields = [...new URL(url, 'http://x').searchParams, ...new URLSearchParams(String(body))];
    this.asked.push({ ...headers, ...Object.fromEntries(fields), url });
    return { ...session, Expiration: new Date(session.expiresAtMs).toISOString().replace(/\.\d+/, '') };
  }

  holds(token) {
    return [...this.sessions.values()].some((each) => each.token === token && Date.now() < each.expiresAtMs);
  }
}

/** Uses the store over three lifetimes of a token, and expects that no request is refused. */
async function expectRenewals(store, refusalsOf) {
  const advance = useFakeDate();
  const source = await openAsSource(store);
  for (let step = 0; step < 12; step += 1) {
    await Promise.all([source.check(signal), source.check(signal)]);
    advance(LIFE_MS / 4);
  }
  expect(refusalsOf()).toBe(0);
  return source;
}

async function storeThatNeeds(service, tokenIn, listing, keys) {
  const store = { refusals: 0 };
  const { address } = await mockServer(({ headers }) => {
    if (service.holds(tokenIn(headers))) return { body: listing };
    store.refusals += 1;
    return { status: 400, body: '<Error><Code>ExpiredToken</Code></Error>' };
  });
  return Object.assign(store, { keys: { Domain: `http://${address}`, Bucket: 'bucket', ...keys } });
}

describe('S3', () => {
  const ROLE = 'arn:aws:iam::1:role/mover';

  async function setUp(keysFor) {
    const service = new TokenService();
    const { address } = await mockServer((request) => {
      if (request.url.startsWith('/latest/') && !request.url.endsWith('/role')) return { body: 'role' };
      const { id, secret, token, Expiration } = service.issue(request);
      if (request.url.endsWith('/role'))
        return json({ AccessKeyId: id, SecretAccessKey: secret, Token: token, Expiration });
      if (request.url === '/process')
        return json({ Version: 1, AccessKeyId: id, SecretAccessKey: secret, SessionToken: token, Expiration });
      const { Action } = service.asked.at(-1);
      const fields = `<AccessKeyId>${id}</AccessKeyId><SecretAccessKey>${secret}</SecretAccessKey><SessionToken>${token}</SessionToken><Expiration>${Expiration}</Expiration>`;
      return {
        body: `<${Action}Response><${Action}Result><Credentials>${fields}</Credentials></${Action}Result></${Action}Response>`,
      };
    });
    const LoginDomain = `http://${address}`;
    vi.stubEnv('AWS_EC2_METADATA_SERVICE_ENDPOINT', LoginDomain);
    const keys = { Type: 's3', LoginDomain, ...keysFor(LoginDomain) };
    const store = await storeThatNeeds(
      service,
      (headers) => headers['x-amz-security-token'],
      '<ListBucketResult></ListBucketResult>',
      keys,
    );
    return { service, store };
  }

  const commandFor = (address) =>
    `${process.execPath} -e "fetch('${address}/process').then((r) => r.text()).then(console.log)"`;

  test.each([
    [
      'a role',
      () => ({ AccessKey: 'me', SecretKey: 'hush', RoleArn: ROLE, ExternalId: 'x1' }),
      {
        Action: 'AssumeRole',
        RoleArn: ROLE,
        ExternalId: 'x1',
        authorization: expect.stringContaining('Credential=me/'),
      },
    ],
    [
      'a web identity',
      () => ({ RoleArn: ROLE, WebIdentityTokenFile: fileWith('jwt') }),
      { Action: 'AssumeRoleWithWebIdentity', WebIdentityToken: 'jwt' },
    ],
    ['an instance role', () => ({ InstanceRole: true }), { url: expect.stringMatching(/role$/) }],
    [
      "a role of the instance's role",
      () => ({ InstanceRole: true, RoleArn: ROLE }),
      { RoleArn: ROLE, authorization: expect.stringContaining('Credential=temporary-') },
    ],
    [
      'credential_process',
      (address) => ({
        CredentialsFile: fileWith(`\ufeff[profile job]\r\ncredential_process = ${commandFor(address)}\r\n`, 'config'),
        Profile: 'job',
      }),
      { url: '/process' },
    ],
    [
      'a role of a profile',
      () => {
        const CredentialsFile = fileWith('[base]\naws_access_key_id=me\naws_secret_access_key=hush\n', 'credentials');
        fs.writeFileSync(
          CredentialsFile.replace(/credentials$/, 'config'),
          `[profile job]\nrole_arn=${ROLE}\nsource_profile=base\n`,
        );
        return { CredentialsFile, Profile: 'job' };
      },
      { RoleArn: ROLE, authorization: expect.stringContaining('Credential=me/') },
    ],
  ])('renews %s before it expires', async (_, keysFor, asked) => {
    const { service, store } = await setUp(keysFor);
    await expectRenewals(store, () => store.refusals);
    expect(service.asked.at(-1)).toMatchObject(asked);
  });

  test('fetches a new token when the store refuses one early', async () => {
    const { service, store } = await setUp(() => ({ InstanceRole: true }));
    const advance = useFakeDate();
    const source = await openAsSource(store);
    await source.check(signal);
    advance(1100);
    service.sessions.get('temporary-0').expiresAtMs = 0;
    await source.check(signal);
    expect([store.refusals, service.asked.length]).toEqual([1, 2]);
  });

  const checkError = async (store) => (await openAsSource(store)).check(signal).catch((error) => error.message);
  const profileWith = (lines) => () => ({
    CredentialsFile: fileWith(`[profile job]\n${lines}\n`, 'config'),
    Profile: 'job',
  });

  test('uses the key of a profile that also names a role and an account', async () => {
    const keys = `account=1\nrole_arn=${ROLE}\nsource_profile=job\naws_access_key_id=me\naws_secret_access_key=hush`;
    const { service, store } = await setUp(profileWith(keys));
    onTestFinished(() => vi.unstubAllEnvs());
    let authorization;
    const { address } = await mockServer(({ headers }) => {
      ({ authorization } = headers);
      return { body: '<ListBucketResult></ListBucketResult>' };
    });
    await checkError({ keys: { ...store.keys, Domain: `http://${address}` } });
    expect([authorization, service.asked]).toEqual([expect.stringContaining('Credential=me/'), []]);
  });

  test('does not quote a credential_process that fails', async () => {
    const { store } = await setUp(profileWith('credential_process=false --password hush'));
    onTestFinished(() => vi.unstubAllEnvs());
    expect(await checkError(store)).toBe('the profile job gives no credentials: its credential_process failed');
  });

  test("leaves no job's metadata address behind for the next", async () => {
    const { store } = await setUp(() => ({ InstanceRole: true }));
    vi.stubEnv('AWS_EC2_METADATA_SERVICE_ENDPOINT', 'http://127.0.0.1:1');
    onTestFinished(() => vi.unstubAllEnvs());
    expect(await checkError(store)).toBeUndefined();
    expect(process.env.AWS_EC2_METADATA_SERVICE_ENDPOINT).toBe('http://127.0.0.1:1');
  });

  test('asks no metadata service for a profile that lacks a key', async () => {
    const { service, store } = await setUp(() => ({
      CredentialsFile: fileWith('[profile job]\nregion=x\n', 'config'),
      Profile: 'job',
    }));
    onTestFinished(() => vi.unstubAllEnvs());
    await expect(openAsSource(store).then((source) => source.check(signal))).rejects.toMatchObject({
      kind: 'unavailable',
    });
    expect(service.asked).toEqual([]);
  });
});

describe('OSS', () => {
  const ROLE = 'acs:ram::1:role/mover';

  test.each([
    [
      'a role',
      { RoleArn: ROLE, ExternalId: 'x1' },
      { Action: 'AssumeRole', AccessKeyId: 'id', ExternalId: 'x1', Signature: expect.any(String) },
    ],
    [
      'an OIDC role',
      { RoleArn: ROLE, OidcProviderArn: 'acs:ram::1:oidc-provider/k8s', SecretKey: undefined },
      { Action: 'AssumeRoleWithOIDC', OIDCToken: 'jwt' },
    ],
    [
      'the RAM role of an ECS instance',
      { InstanceRole: true, SecretKey: undefined },
      { 'x-aliyun-ecs-metadata-token': 'role' },
    ],
  ])('renews %s before it expires', async (_, keys, asked) => {
    const oss = await stopAfterTest(new MockOss().start());
    const service = new TokenService();
    oss.sessions = service.sessions;
    let refusals = 0;
    oss.intercept = ({ headers }, serve) => {
      const reply = serve();
      if (reply.status === 403 || !headers['x-oss-security-token']) refusals += 1;
      return reply;
    };
    const { address } = await mockServer((request) => {
      if (request.url.startsWith('/latest/') && !request.url.endsWith('/role')) return { body: 'role' };
      const { id, secret, token, Expiration } = service.issue(request);
      const Credentials = { AccessKeyId: id, AccessKeySecret: secret, SecurityToken: token, Expiration };
      return json({ Code: 'Success', Credentials, ...Credentials });
    });
    const tokenFile = keys.OidcProviderArn && { WebIdentityTokenFile: fileWith('jwt') };
    await expectRenewals(
      { keys: { ...ossStore(oss).keys, LoginDomain: `http://${address}`, ...tokenFile, ...keys } },
      () => refusals,
    );
    expect(service.asked.at(-1)).toMatchObject(asked);
  });
});

describe('Azure', () => {
  const PRINCIPAL = { TenantId: 'tenant', ClientId: 'client' };

  async function renewedWith(keys) {
    const service = new TokenService();
    const { address } = await mockServer((request) => {
      const { token, expiresAtMs } = service.issue(request);
      return json({
        token_type: 'Bearer',
        access_token: token,
        expires_in: LIFE_MS / 1000,
        expires_on: String(Math.floor(expiresAtMs / 1000)),
        resource: 'https://storage.azure.com',
      });
    });
    const allKeys = { Type: 'azure', AccessKey: 'account', LoginDomain: `http://${address}`, ...keys };
    const store = await storeThatNeeds(
      service,
      ({ authorization }) => authorization?.slice('Bearer '.length),
      '<EnumerationResults></EnumerationResults>',
      allKeys,
    );
    await expectRenewals(store, () => store.refusals);
    return service.asked.at(-1);
  }

  test.each([
    [
      "a service principal's token",
      () => ({ ...PRINCIPAL, ClientSecret: 'hush' }),
      {
        client_secret: 'hush',
        scope: expect.stringContaining('storage.azure.com/.default'),
        url: expect.stringMatching(/^\/tenant\/oauth2/),
      },
    ],
    [
      "a federated identity's token",
      () => ({ ...PRINCIPAL, WebIdentityTokenFile: fileWith('jwt\n') }),
      { client_assertion: 'jwt' },
    ],
    [
      "a managed identity's token",
      () => ({ InstanceRole: true, ClientId: 'client' }),
      { metadata: 'true', client_id: 'client', resource: 'https://storage.azure.com' },
    ],
  ])('renews %s before it expires', async (_, keysFor, asked) => {
    expect(await renewedWith(keysFor())).toMatchObject(asked);
  });

  test("asks each store's own metadata service", async () => {
    for (const ClientId of ['first', 'second'])
      expect(await renewedWith({ InstanceRole: true, ClientId })).toMatchObject({ client_id: ClientId });
  });

  test('logs in with a certificate', async () => {
    const PrivateKeyFile = await (await stopAfterTest(Server.prepare())).certify();
    const [header, claims, signature] = (await renewedWith({ ...PRINCIPAL, PrivateKeyFile })).client_assertion.split(
      '.',
    );
    const key = { key: new X509Certificate(fs.readFileSync(PrivateKeyFile)).publicKey, padding: 6 };
    expect(verify('sha256', Buffer.from(`${header}.${claims}`), key, Buffer.from(signature, 'base64url'))).toBe(true);
  });
});

test('a login of an hour is renewed five minutes early, outlasts a failure of its service, and is then an outage', async () => {
  const advance = useFakeDate();
  const service = { fetches: 0, isDown: false };
  const fetch = async () => {
    if (service.isDown) throw new Error('it is down\nwith the secret');
    service.fetches += 1;
    return { login: service.fetches, expiresAtMs: Date.now() + 60 * MINUTE_MS };
  };
  const login = new RenewingLogin({ name: 'the role', fetch });
  const twice = () => Promise.all([login.get(), login.get()]);
  expect(await twice()).toEqual([1, 1]);
  advance(55 * MINUTE_MS - 1);
  expect(await twice()).toEqual([1, 1]);
  advance(1);
  expect(await twice()).toEqual([2, 2]);
  service.isDown = true;
  advance(59 * MINUTE_MS);
  expect(await twice()).toEqual([2, 2]);
  advance(MINUTE_MS);
  await expect(login.get()).rejects.toMatchObject({
    kind: 'unavailable',
    message: 'the role gives no credentials: it is down',
  });
  service.isDown = false;
  expect(await login.get()).toBe(3);
});
