// The CRC64 that OSS keeps for each object (ECMA-182, as xz has it). Values are sixteen hexadecimal digits.

import { createCRC64 } from 'hash-wasm';

/** In reflected form: the top bit is x^0. */
const POLYNOMIAL = 0xc96c5795d7870f42n;
const ONE = 1n << 63n;

const hasher = await createCRC64();
const squares = [ONE >> 8n];
for (let bit = 0; bit < 52; bit += 1) squares.push(multiply(squares[bit]!, squares[bit]!));

export const CRC64 = {
  of: (data: Uint8Array): string => hasher.init().update(data).digest(),

  /** The CRC of joined data. `first` is undefined for no data. */
  join(first: string | undefined, second: string, secondBytes: number): string {
    if (first === undefined) return second;
    let shifted = BigInt(`0x${first}`);
    for (let rest = secondBytes, bit = 0; rest > 0; rest = Math.floor(rest / 2), bit += 1) {
      if (rest % 2 === 1) shifted = multiply(shifted, squares[bit]!);
    }
    return (shifted ^ BigInt(`0x${second}`)).toString(16).padStart(16, '0');
  },
};

function multiply(a: bigint, b: bigint): bigint {
  let product = 0n;
  for (let term = ONE, shifted = b; term > 0n; term >>= 1n) {
    if (a & term) product ^= shifted;
    shifted = (shifted >> 1n) ^ (shifted & 1n ? POLYNOMIAL : 0n);
  }
  return product;
}
