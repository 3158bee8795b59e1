// Logs in to a NameNode with Kerberos, by SASL's GSSAPI mechanism (RFC 4752).

import { lookup } from 'node:dns/promises';
import { messageOf } from '../../../../model/ferry-error.ts';
import { PROTECTIONS, type Address, type HadoopSettings, type Protection } from '../../../../model/location.ts';
import { GssError, type GssContext, type GssName } from '../../../../system/gssapi.ts';
import { CLOCK_REMEDY, KerberosError, type Kerberos } from '../../../net/kerberos.ts';
import type { HadoopSocket } from '../hadoop-socket.ts';
import { decode, encodeDelimited, type Replies, type Requests, type SaslMethod } from '../messages.ts';
import { framed, FramedLayer } from '../security-layer.ts';
import { connectionHeader, parseReply, readReply, RemoteError, requestHeader, type RpcReply } from './rpc-frames.ts';

const SASL_HEADER = requestHeader(-33, Buffer.alloc(0));
const STATES = { success: 0, negotiate: 1, initiate: 2, challenge: 3, response: 4, wrap: 5 };
const PROTECTION_BITS: Readonly<Record<Protection, number>> = { authentication: 1, integrity: 2, privacy: 4 };
/** The longest message that ferry accepts, as three bytes. */
const MAX_MESSAGE_SIZE = [0xff, 0xff, 0xff];

export interface RpcLogin {
  readonly kerberos: Kerberos;
  /** Without the cluster's settings, ferry takes the strongest protection that the NameNode offers. */
  readonly hadoop: HadoopSettings | undefined;
}

/** Sets the socket's security layer, if the protection has one. The caller must close the context with the socket. */
export async function logInWithKerberos(socket: HadoopSocket, address: Address, login: RpcLogin): Promise<GssContext> {
  socket.write([connectionHeader(true), ...framed(...saslMessage({ state: STATES.negotiate }))]);
  const method = saslIn(await readReply(socket)).methods.find((offered) => offered.method === 'KERBEROS');
  if (method === undefined) throw new KerberosError('the job is set up for Kerberos, but the NameNode does not use it');
  const server = await serverNameOf(method, address, socket, login.hadoop?.nameNodePrincipal);
  const { context, token } = await login.kerberos.begin(server);
  const exchange = async (message: Requests['RpcSasl']): Promise<Replies['RpcSasl']> => {
    socket.write(framed(...saslMessage(message)));
    return saslIn(await readReply(socket));
  };
  try {
    let challenge = await exchange({ state: STATES.initiate, token, methods: [method] });
    while (!context.isEstablished)
      challenge = await exchange({ state: STATES.response, token: await context.step(Buffer.from(challenge.token)) });
    const protection = chooseProtection(context.unwrap(challenge.token, false).readUInt8(), login.hadoop);
    const choice = context.wrap(Buffer.of(PROTECTION_BITS[protection], ...MAX_MESSAGE_SIZE), false);
    if ((await exchange({ state: STATES.response, token: choice })).state !== STATES.success)
      throw new GssError('the login does not end');
    if (protection !== 'authentication') socket.securityLayer = wrappingLayer(context, protection === 'privacy');
    return context;
  } catch (error) {
    context.close();
    if (!(error instanceof GssError || (error instanceof RemoteError && error.className !== 'StandbyException')))
      throw error;
    // A NameNode does not tell its clients why it refuses a ticket.
    const remedy = `${CLOCK_REMEDY}, and the NameNode's keytab must have the current key`;
    throw new KerberosError(
      `the Kerberos ticket for ${server.text} was refused (${messageOf(error)}); ${remedy}`,
      error,
    );
  }
}

/**
 * The NameNode announces its principal. If ferry took any, a false server could obtain a ticket for another service. So
 * the principal must be the configured one, or name the host that ferry is connected to.
 */
async function serverNameOf(
  { service, host }: SaslMethod,
  address: Address,
  socket: HadoopSocket,
  configured: string | undefined,
): Promise<GssName> {
  const [, expectedService = service, expectedHost = '_HOST', realm] =
    /^([^/@]+)\/([^/@]+)(?:@(.+))?$/.exec(configured ?? '') ?? [];
  const isExpectedHost =
    expectedHost === '_HOST'
      ? await isNameOf(host, address, socket)
      : host.toLowerCase() === expectedHost.toLowerCase();
  if (service !== expectedService || !isExpectedHost) {
    const expected = `${expectedService}/${expectedHost.replace('_HOST', address.host)}`;
    const remedy =
      'if that is right, give it as dfs.namenode.kerberos.principal in the hdfs-site.xml of srcHadoopConfDir or destHadoopConfDir';
    throw new KerberosError(`the NameNode has the principal ${service}/${host}, and not ${expected}; ${remedy}`);
  }
  if (realm === undefined) return { text: `${service}@${host}`, type: 'host-based' };
  return { text: `${service}/${host}@${realm}`, type: 'principal' };
}

async function isNameOf(name: string, { host }: Address, socket: HadoopSocket): Promise<boolean> {
  if (name.toLowerCase() === host.toLowerCase()) return true;
  const found = await lookup(name, { all: true }).catch(() => []);
  return found.some(({ address }) => address === socket.remoteAddress);
}

function chooseProtection(offeredBits: number, hadoop: HadoopSettings | undefined): Protection {
  const offered = PROTECTIONS.filter((protection) => (offeredBits & PROTECTION_BITS[protection]) !== 0);
  const accepted = hadoop?.usesKerberos ? hadoop.rpcProtection : PROTECTIONS;
  const chosen = accepted.find((protection) => offered.includes(protection));
  if (chosen !== undefined) return chosen;
  throw new KerberosError(
    `the NameNode has hadoop.rpc.protection=${offered.join()}, but ${hadoop?.directory} has ${accepted.join()}`,
  );
}

function wrappingLayer(context: GssContext, encrypts: boolean): FramedLayer {
  return new FramedLayer({
    wrap: (message) => saslMessage({ state: STATES.wrap, token: context.wrap(message, encrypts) }),
    unwrap: (frame) => context.unwrap(saslIn(parseReply(frame)).token, encrypts),
  });
}

function saslMessage(message: Requests['RpcSasl']): Uint8Array[] {
  return [SASL_HEADER, encodeDelimited('RpcSasl', message)];
}

function saslIn({ result }: RpcReply): Replies['RpcSasl'] {
  if (result instanceof RemoteError) throw result;
  return decode('RpcSasl', result);
}
