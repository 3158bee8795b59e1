// Most commands and jobs never need these libraries, so each is loaded at its first use.

import { createRequire } from 'node:module';

const load = createRequire(import.meta.url);
/** It is needed after every system call that fails, and asking Node for it each time would cost more than the call. */
let loadedKoffi: typeof import('koffi') | undefined;

export const koffi = (): typeof import('koffi') => (loadedKoffi ??= load('koffi'));
export const luxon = (): typeof import('luxon') => load('luxon');
export const nodeCron = (): typeof import('node-cron') => load('node-cron');
export const re2 = (): typeof import('re2') => load('re2');
export const fastXmlParser = (): typeof import('fast-xml-parser') => load('fast-xml-parser');
