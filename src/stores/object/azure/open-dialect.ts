import type { DialectOpener } from '../dialect.ts';
import { azureDialect } from './azure-dialect.ts';

export const openDialect: DialectOpener = azureDialect;
