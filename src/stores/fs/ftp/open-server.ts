import type { ServerOpener } from '../file-system.ts';
import { FtpFileSystem } from './ftp-file-system.ts';

export const openServer: ServerOpener = (location, side) => new FtpFileSystem(location, side);
