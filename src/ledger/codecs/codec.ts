// A codec translates between a value as the code names it and the JSON that the ledger stores. Each codec lists every
// stored name as a string, so renaming a field in the code cannot change the stored format, and a new field does not
// compile until it has a stored name.

export interface Codec<Value> {
  encode(value: Value): unknown;
  decode(stored: unknown): Value;
}

type Scalar = string | number | boolean | null | undefined;

/** A field's stored name. A field that holds objects also needs their codec. */
type Field<Value> = [Value] extends [Scalar | readonly Scalar[]]
  ? string | readonly [storedName: string, Codec<NonNullable<Value>>]
  : readonly [storedName: string, Codec<NonNullable<Value>>];

type KeyOfAny<Union> = Union extends unknown ? keyof Union : never;
type ValueInAny<Union, Key> = Union extends unknown ? (Key extends keyof Union ? Union[Key] : never) : never;

/** One entry for each field of an object type, or of any member of a union of object types. */
export type Fields<Shape> = { readonly [Key in KeyOfAny<Shape>]: Field<ValueInAny<Shape, Key>> };

const UNCHANGED: Codec<unknown> = { encode: (value) => value, decode: (stored) => stored };

export const UNCHANGED_TEXT = UNCHANGED as Codec<string>;

/** A field that is absent stays absent in both directions. */
export function objectCodec<Shape extends object>(fields: Fields<Shape>): Codec<Shape> {
  const mappings = Object.entries(fields as Record<string, Field<Scalar>>).map(([name, field]) =>
    typeof field === 'string'
      ? { name, storedName: field, codec: UNCHANGED }
      : { name, storedName: field[0], codec: field[1] as Codec<unknown> },
  );
  return {
    encode(value) {
      const stored: Record<string, unknown> = {};
      for (const { name, storedName, codec } of mappings) {
        const field = (value as Record<string, unknown>)[name];
        if (field !== undefined) stored[storedName] = field === null ? null : codec.encode(field);
      }
      return stored;
    },
    decode(stored) {
      const value: Record<string, unknown> = {};
      for (const { name, storedName, codec } of mappings) {
        const field = (stored as Record<string, unknown>)[storedName];
        if (field !== undefined) value[name] = field === null ? null : codec.decode(field);
      }
      return value as Shape;
    },
  };
}

export function listCodec<Item>(item: Codec<Item>): Codec<readonly Item[]> {
  return {
    encode: (items) => items.map((each) => item.encode(each)),
    decode: (stored) => (stored as unknown[]).map((each) => item.decode(each)),
  };
}

/** The codec for an object whose keys are data, such as paths. */
export function recordCodec<Item>(item: Codec<Item>): Codec<Readonly<Record<string, Item>>> {
  const mapValues = <From, To>(record: Record<string, From>, map: (each: From) => To): Record<string, To> =>
    Object.fromEntries(Object.entries(record).map(([key, each]) => [key, map(each)]));
  return {
    encode: (record) => mapValues(record, (each) => item.encode(each)),
    decode: (stored) => mapValues(stored as Record<string, unknown>, (each) => item.decode(each)),
  };
}

export interface EnumCodec<Name extends string, StoredName extends string> extends Codec<Name> {
  encode(name: Name): StoredName;
}

export function enumCodec<Name extends string, const StoredName extends string = string>(
  storedNames: Readonly<Record<Name, StoredName>>,
): EnumCodec<Name, StoredName> {
  const names = new Map(Object.entries(storedNames).map(([name, storedName]) => [storedName, name as Name]));
  return {
    encode: (name) => storedNames[name],
    decode(stored) {
      const name = names.get(stored);
      if (name === undefined) throw new RangeError(`the ledger holds the unknown value ${JSON.stringify(stored)}`);
      return name;
    },
  };
}

export function toJson<Value>(codec: Codec<Value>, value: Value): string {
  return JSON.stringify(codec.encode(value));
}

export function fromJson<Value>(codec: Codec<Value>, json: string): Value {
  return codec.decode(JSON.parse(json));
}
