import type { ServerLocation } from '../../../model/location.ts';
import type { StoreProfile } from '../../../model/store-profile.ts';
import type { FileServer } from './file-server.ts';
import { ServerDestination } from './server-destination.ts';
import { ServerSource } from './server-source.ts';

const SERVERS: Readonly<
  Record<ServerLocation['type'], (location: ServerLocation, side: string) => Promise<FileServer>>
> = {
  sftp: async (location, side) => new (await import('../sftp/sftp-server.ts')).SftpServer(location, side),
  ftp: async (location, side) => new (await import('../ftp/ftp-server.ts')).FtpServer(location, side),
  webhdfs: async (location) => new (await import('../webhdfs/webhdfs-server.ts')).WebHdfsServer(location),
};

export async function openServerSource(location: ServerLocation, side: string): Promise<ServerSource> {
  return new ServerSource(await SERVERS[location.type](location, side), location.prefix);
}

export async function openServerDestination(
  location: ServerLocation,
  profile: StoreProfile,
  keepsModes: boolean,
): Promise<ServerDestination> {
  return new ServerDestination(await SERVERS[location.type](location, 'dest'), location.prefix, profile, keepsModes);
}
