import type { DialectOpener } from '../dialect.ts';
import { ossDialect } from './oss-dialect.ts';

export const openDialect: DialectOpener = ossDialect;
