// Starts each real server except Hadoop and PostgreSQL. The file servers serve this machine's own files, under their
// real paths.

import { randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePorts, LOOPBACK, until } from './loopback.ts';
import { execute, installAzurite, installFromConda, installProftpd, installPureFtpd } from './programs.ts';
import { Server } from './server.ts';

/** The id of the user and the group `nobody`. */
export const GUEST_ID = 65_534;

const randomSecret = (): string => randomBytes(12).toString('hex');

/** Starts MinIO, without any bucket. */
export async function startMinio(parent?: string, settings: NodeJS.ProcessEnv = {}): Promise<Server> {
  const program = await installFromConda('minio');
  const server = await Server.prepare(parent);
  const password = randomSecret();
  server.keys = { Type: 's3', Domain: `http://${server.address}`, AccessKey: 'ferry', SecretKey: password };
  await server.launch(
    program,
    ['server', '--quiet', '--address', server.address, '--certs-dir', server.directory, join(server.directory, 'data')],
    {
      MINIO_ROOT_USER: 'ferry',
      MINIO_ROOT_PASSWORD: password,
      MINIO_UPDATE: 'off',
      MINIO_BROWSER: 'off',
      ...settings,
      MINIO_KMS_SECRET_KEY: `lab:${randomBytes(32).toString('base64')}`,
    },
  );
  await until('MinIO', async () => (await fetch(`http://${server.address}/minio/health/cluster`)).ok, { everyMs: 100 });
  return server;
}

/** Starts Garage as a cluster of one node, with a key that may make buckets. */
export async function startGarage(): Promise<Server> {
  const program = await installFromConda('garage');
  const server = await Server.prepare();
  const [rpcPort] = await freePorts(1);
  const config = server.write('garage.toml', [
    `metadata_dir = "${server.directory}/meta"`,
    `data_dir = "${server.directory}/data"`,
    'db_engine = "sqlite"',
    'replication_factor = 1',
    `rpc_bind_addr = "${LOOPBACK}:${rpcPort}"`,
    `rpc_public_addr = "${LOOPBACK}:${rpcPort}"`,
    `rpc_secret = "${randomBytes(32).toString('hex')}"`,
    '[s3_api]',
    's3_region = "garage"',
    `api_bind_addr = "${server.address}"`,
  ]);
  const [AccessKey, SecretKey] = [`GK${randomSecret()}`, randomBytes(32).toString('hex')];
  server.keys = { Type: 's3', Domain: `http://${server.address}`, Region: 'garage', AccessKey, SecretKey };
  await server.launch(program, ['--config', config, 'server'], { RUST_LOG: 'warn' });
  const manage = (...words: string[]): Promise<string> => execute(program, ['--config', config, ...words]);
  const [node = ''] = (await manage('node', 'id', '--quiet')).split('@');
  await manage('layout', 'assign', '--zone', 'lab', '--capacity', '10G', node);
  await manage('layout', 'apply', '--version', '1');
  await manage('key', 'import', '--yes', AccessKey, SecretKey);
  await manage('key', 'allow', '--create-bucket', AccessKey);
  return server;
}

/** Starts all parts of SeaweedFS in one process, without any bucket. */
export async function startSeaweedFs(): Promise<Server> {
  const program = await installFromConda('weed');
  const server = await Server.prepare();
  const ports = await freePorts(7);
  const secretKey = randomSecret();
  const identity = { name: 'ferry', credentials: [{ accessKey: 'ferry', secretKey }], actions: ['Admin'] };
  const portOptions = ['master.port', 'volume.port', 'filer.port'].flatMap((name) => [name, `${name}.grpc`]);
  server.keys = { Type: 's3', Domain: `http://${server.address}`, AccessKey: 'ferry', SecretKey: secretKey };
  await server.launch(program, [
    'server',
    `-dir=${server.directory}`,
    `-ip=${LOOPBACK}`,
    `-ip.bind=${LOOPBACK}`,
    ...[...portOptions, 's3.port.grpc'].map((name, index) => `-${name}=${ports[index]}`),
    '-master.telemetry=false',
    '-master.raftHashicorp',
    '-master.volumeSizeLimitMB=256',
    '-volume.max=1000',
    '-volume.minFreeSpace=0',
    '-s3',
    `-s3.port=${server.port}`,
    '-s3.port.iceberg=0',
    `-s3.config=${server.write('s3.json', [JSON.stringify({ identities: [identity] })])}`,
  ]);
  await until('SeaweedFS', async () => (await fetch(`http://${LOOPBACK}:${ports[0]}/dir/assign`)).ok, { everyMs: 200 });
  return server;
}

export async function startAzurite(): Promise<Server> {
  const program = await installAzurite();
  const server = await Server.prepare();
  const key = btoa(randomSecret());
  server.keys = { Type: 'azure', Domain: `http://${server.address}`, AccessKey: 'ferry', SecretKey: key };
  const options = [
    '--blobHost',
    LOOPBACK,
    '--blobPort',
    String(server.port),
    '--disableTelemetry',
    '--skipApiVersionCheck',
    '--silent',
    '--inMemoryPersistence',
  ];
  return server.launch(program, options, { AZURITE_ACCOUNTS: `ferry:${key}` });
}

/**
 * Starts sshd. `root` logs in with a key, and `guest` with the password in `guest.txt`. The user `guest` exists only in
 * the server's own mount namespace.
 */
export async function startSshd({
  settings = [] as string[],
  subsystem = 'internal-sftp',
  parent = undefined as string | undefined,
  isTimed = false,
} = {}): Promise<Server> {
  const server = await Server.prepare(parent);
  const password = randomSecret();
  const hostKey = join(server.directory, 'host');
  const userKey = join(server.directory, 'user');
  for (const key of [hostKey, userKey]) await execute('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', key]);
  server.write('guest.txt', [password]);
  const hash = (await execute('openssl', ['passwd', '-6', password])).trim();
  const users = [
    `root:*:0:0::/:/bin/sh`,
    `sshd:*:${GUEST_ID}:${GUEST_ID}::/:/bin/false`,
    `guest:x:${GUEST_ID}:${GUEST_ID}::/:/bin/sh`,
  ];
  const mounts = `chmod 644 "$1" && mount --bind "$1" /etc/passwd && mount --bind "$2" /etc/shadow`;
  const config = server.write('sshd.conf', [
    ...settings,
    `ListenAddress ${server.address}`,
    `HostKey ${hostKey}`,
    `AuthorizedKeysFile ${userKey}.pub`,
    'PidFile none',
    'StrictModes no',
    'UsePAM no',
    `Subsystem sftp ${subsystem}`,
  ]);
  mkdirSync('/run/sshd', { recursive: true });
  server.keys = {
    Type: 'sftp',
    Domain: server.address,
    AccessKey: 'root',
    PrivateKeyFile: userKey,
    HostKey: readFileSync(`${hostKey}.pub`, 'utf8').trim(),
  };
  return server.launch('unshare', [
    '--mount',
    '--propagation=slave',
    // As process 1 of its namespace, sshd inherits the sessions of connections that were cut. Their CPU time is then
    // counted as its own.
    ...(isTimed ? ['--pid', '--fork'] : []),
    'sh',
    '-c',
    `${mounts} && exec /usr/sbin/sshd -D -e -f "$0"`,
    config,
    server.write('passwd', users),
    server.write('shadow', ['root:*:::::::', `guest:${hash}:::::::`]),
  ]);
}

/** Starts vsftpd, which lists directories only with LIST and has no MLSD. */
export async function startVsftpd({ hasTls = false, settings = [] as string[] } = {}): Promise<Server> {
  const server = await Server.prepare();
  const pem = hasTls ? await server.certify() : undefined;
  const enabled = [
    'listen',
    'run_as_launching_user',
    'anonymous_enable',
    'write_enable',
    'anon_upload_enable',
    'anon_mkdir_write_enable',
    'anon_other_write_enable',
  ];
  if (pem) enabled.push('ssl_enable', 'allow_anon_ssl', 'force_anon_data_ssl', 'force_anon_logins_ssl');
  const config = server.write('vsftpd.conf', [
    ...enabled.map((name) => `${name}=YES`),
    `listen_address=${LOOPBACK}`,
    `listen_port=${server.port}`,
    'anon_root=/',
    'anon_umask=022',
    'anon_world_readable_only=NO',
    'seccomp_sandbox=NO',
    ...(pem ? [`rsa_cert_file=${pem}`] : []),
    ...settings,
  ]);
  server.keys = { Type: 'ftp', Domain: `${pem ? 'ftps' : 'ftp'}://${server.address}`, ...(pem && { CaFile: pem }) };
  return server.launch('/usr/sbin/vsftpd', [config]);
}

/** Starts Pure-FTPd, which supports MLSD and accesses files as `nobody`. */
export async function startPureFtpd(...options: string[]): Promise<Server> {
  const root = await installPureFtpd();
  const server = await Server.prepare();
  const password = randomSecret();
  const hash = (await execute('openssl', ['passwd', '-6', password])).trim();
  const users = server.write('users', [`guest:${hash}:${GUEST_ID}:${GUEST_ID}::/./::::::::::::`]);
  await execute(join(root, 'usr/bin/pure-pw'), ['mkdb', `${users}.pdb`, '-f', users]);
  server.keys = { Type: 'ftp', Domain: server.address, AccessKey: 'guest', SecretKey: password };
  const baseOptions = [
    '-S',
    `${LOOPBACK},${server.port}`,
    '-l',
    `puredb:${users}.pdb`,
    '-H',
    '-E',
    '-f',
    'none',
    '-g',
    join(server.directory, 'pid'),
  ];
  return server.launch(join(root, 'usr/sbin/pure-ftpd'), [...baseOptions, ...options]);
}

/** Starts ProFTPD, which accesses files as `nobody`. By default, it lets no upload be continued. */
export async function startProftpd(...settings: string[]): Promise<Server> {
  const root = await installProftpd();
  const server = await Server.prepare();
  const password = randomSecret();
  const hash = (await execute('openssl', ['passwd', '-6', password])).trim();
  server.keys = { Type: 'ftp', Domain: server.address, AccessKey: 'guest', SecretKey: password };
  const config = server.write('proftpd.conf', [
    `DefaultAddress ${LOOPBACK}`,
    `Port ${server.port}`,
    'SocketBindTight on',
    'UseIPv6 off',
    'UseReverseDNS off',
    'WtmpLog off',
    'DelayTable none',
    `PidFile ${server.directory}/pid`,
    `ScoreboardFile ${server.directory}/scoreboard`,
    'AuthOrder mod_auth_file.c',
    `AuthUserFile ${server.write('users', [`guest:${hash}:${GUEST_ID}:${GUEST_ID}::/:/bin/sh`])}`,
    'AllowOverwrite on',
    ...settings,
  ]);
  const libraries = ['x86_64', 'aarch64'].map((machine) => join(root, `usr/lib/${machine}-linux-gnu`));
  return server.launch(join(root, 'usr/sbin/proftpd'), ['--nodaemon', '--config', config], {
    LD_LIBRARY_PATH: libraries.join(':'),
  });
}

/**
 * Starts nginx. `/files/PATH` serves a file, `/whole/PATH` ignores `Range`, and `/moved/PATH` redirects. Responses are
 * compressed for every client that accepts gzip.
 */
export async function startNginx(): Promise<Server> {
  const server = await Server.prepare();
  const config = server.write('nginx.conf', [
    `daemon off; user root; pid ${server.directory}/pid; events {}`,
    `http { access_log off; gzip on; gzip_types *; default_type text/plain; server { listen ${server.address};`,
    'location /files/ { alias /; }',
    'location /whole/ { alias /; max_ranges 0; }',
    'location /moved/ { if ($request_uri ~ ^/moved(.*)) { return 302 /files$1; } }',
    'location /loop/ { return 302 $request_uri; }',
    '} }',
  ]);
  return server.launch('/usr/sbin/nginx', ['-c', config, '-e', 'stderr']);
}
