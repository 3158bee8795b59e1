import type { ServerOpener } from '../file-system.ts';
import { SftpFileSystem } from './sftp-file-system.ts';

export const openServer: ServerOpener = (location, side) => new SftpFileSystem(location, side);
