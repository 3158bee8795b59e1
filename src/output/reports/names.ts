// The names and spellings that reports use.

export const LIST_KINDS = [
  'total_list',
  'failed_list',
  'skipped_list',
  'extra_list',
  'moved_list',
  'trash_list',
  'changing_list',
  'left_out_list',
] as const;
export type ListKind = (typeof LIST_KINDS)[number];

export const SUMMARY = 'summary.json';
export const SIGN_OFF = 'signoff.html';

/** Percent-encodes all bytes except letters, digits, `-._~` and `/`. The argument has one character for each byte. */
export function urlEncoded(bytes: string): string {
  return bytes.replace(/[^\w\-.~/]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`);
}

/** How reports spell an outcome's status. They say `transferred` also for a file that an audit job found equal. */
export const STATUS_WORDS = { done: 'transferred', skipped: 'skipped', failed: 'failed' } as const;
