// The CRC64 that OSS keeps for each object (ECMA-182, the same as in xz). A value is 16 hexadecimal digits.

import { createCRC64 } from 'hash-wasm';

/** The polynomial is in reflected form: the top bit stands for x^0. */
const POLYNOMIAL = 0xc96c5795d7870f42n;
const ONE = 1n << 63n;

const hasher = await createCRC64();
/** The shift factors for 1, 2, 4, 8 and so on bytes. */
const POWER_OF_TWO_FACTORS = powerOfTwoFactors();

export const CRC64 = {
  of: (data: Uint8Array): string => hasher.init().update(data).digest(),

  /** Returns the CRC of two joined pieces. `first` is undefined if no data comes before the second piece. */
  join(first: string | undefined, second: string, secondBytes: number): string {
    if (first === undefined) return second;
    let shifted = BigInt(`0x${first}`);
    for (let rest = secondBytes, bit = 0; rest > 0; rest = Math.floor(rest / 2), bit += 1) {
      if (rest % 2 === 1) shifted = multiply(shifted, POWER_OF_TWO_FACTORS[bit]!);
    }
    return (shifted ^ BigInt(`0x${second}`)).toString(16).padStart(16, '0');
  },
};

function powerOfTwoFactors(): bigint[] {
  const factors = [ONE >> 8n];
  for (let bit = 0; bit < 52; bit += 1) factors.push(multiply(factors[bit]!, factors[bit]!));
  return factors;
}

function multiply(a: bigint, b: bigint): bigint {
  let product = 0n;
  for (let term = ONE, shifted = b; term > 0n; term >>= 1n) {
    if (a & term) product ^= shifted;
    shifted = (shifted >> 1n) ^ (shifted & 1n ? POLYNOMIAL : 0n);
  }
  return product;
}
