import { serveScanner } from '../daemons/master/scanner.ts';

serveScanner();
