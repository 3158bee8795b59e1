/**
 * The headers that an object has beside its content: any of `KEPT_HEADERS`, and user metadata as `meta-NAME`. A value
 * has one character for each byte.
 */
export type ObjectHeaders = Readonly<Record<string, string>>;

/** An object's tags, by name. */
export type Tags = Readonly<Record<string, string>>;

export const METADATA_PREFIX = 'meta-';
export const MTIME_HEADER = `${METADATA_PREFIX}mtime`;
/** The value of `content-disposition` if the store has answered with its own in place of the object's. */
export const HIDDEN = '';
const KEPT_HEADERS = [
  'content-type',
  'content-encoding',
  'content-language',
  'content-disposition',
  'cache-control',
  'expires',
];

/** Returns the headers of an HTTP response that a copy keeps. `metaPrefix` starts the store's user metadata headers. */
export function keptHeadersOf(response: Readonly<Record<string, string>>, metaPrefix?: string): ObjectHeaders {
  const kept: Record<string, string> = {};
  for (const [name, value] of Object.entries(response)) {
    // `aws-chunked` describes how the upload was sent, and not the content.
    const cleanValue = name === 'content-encoding' ? value.replace(/aws-chunked,? *|, *aws-chunked/, '') : value;
    if (metaPrefix !== undefined && name.startsWith(metaPrefix)) {
      kept[METADATA_PREFIX + name.slice(metaPrefix.length)] = cleanValue;
    } else if (KEPT_HEADERS.includes(name) && cleanValue !== '') {
      kept[name] = cleanValue;
    }
  }
  const isForcedDownload = (response['x-oss-force-download'] ?? response['x-cos-force-download']) === 'true';
  if (isForcedDownload && kept['content-disposition'] === 'attachment') kept['content-disposition'] = HIDDEN;
  return kept;
}

/**
 * Returns the first header of the original that is missing or different in the copy, if both sides have headers. Stores
 * rewrite dates, spaces, punctuation in names and text that is not ASCII, so those differences are ignored.
 */
export function differingHeader(original?: ObjectHeaders, copy?: ObjectHeaders): string | undefined {
  if (original === undefined || copy === undefined) return undefined;
  const normalizeName = (name: string): string => name.replace(/[\W_]/g, '');
  const normalizeValue = (value: string): string => value.replaceAll(' ', '');
  const copyHeaders = new Map(
    Object.entries(copy).map(([name, value]) => [normalizeName(name), normalizeValue(value)]),
  );
  return Object.entries(original).find(([name, value]) => {
    const copyValue = copyHeaders.get(normalizeName(name));
    const isHidden = name === 'content-disposition' && copyValue === HIDDEN;
    // Times are compared as times.
    if (name === 'expires' || name === MTIME_HEADER || value === '' || isHidden) return false;
    return copyValue === undefined || (copyValue !== normalizeValue(value) && !/^=\?|[^ -~]/.test(value));
  })?.[0];
}
