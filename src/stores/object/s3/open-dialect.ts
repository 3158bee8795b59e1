import type { DialectOpener } from '../dialect.ts';
import { s3Dialect } from './s3-dialect.ts';

export const openDialect: DialectOpener = s3Dialect;
