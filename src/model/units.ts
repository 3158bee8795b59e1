export const KIB = 1024;
export const MIB = 1024 * KIB;

const BYTE_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];

export function formatBytes(bytes: number): string {
  const power = Math.min(BYTE_UNITS.length - 1, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${(bytes / KIB ** power).toFixed(power === 0 ? 0 : 1)} ${BYTE_UNITS[power]}`;
}

/** Returns a size as a key takes it, such as `50m`. Nothing is rounded. */
export function formatExactSize(bytes: number): string {
  const power = [4, 3, 2, 1].find((each) => bytes > 0 && bytes % KIB ** each === 0) ?? 0;
  return `${bytes / KIB ** power}${['', 'k', 'm', 'g', 't'][power]}`;
}

export function formatAmount({ files, bytes }: { readonly files: number; readonly bytes: number }): string {
  return `${formatCount(files, 'file')}, ${formatBytes(bytes)}`;
}

export function formatRate(bytesPerSecond: number): string {
  return `${formatBytes(bytesPerSecond)}/s`;
}

/** Returns text such as `1,200 files`. */
export function formatCount(count: number, noun: string): string {
  return `${formatNumber(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export function formatNumber(number: number): string {
  return String(number).replace(/\B(?=(\d{3})+$)/g, ',');
}

export function formatDuration(seconds: number): string {
  const wholeSeconds = Math.round(seconds);
  if (wholeSeconds < 60) return `${seconds < 10 ? seconds.toFixed(1) : wholeSeconds} s`;
  if (wholeSeconds < 3600) return `${Math.floor(wholeSeconds / 60)} min ${wholeSeconds % 60} s`;
  return `${Math.floor(wholeSeconds / 3600)} h ${Math.floor(wholeSeconds / 60) % 60} min`;
}
