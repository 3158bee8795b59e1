// The protobuf messages of Hadoop's protocols that a reader needs, with only the fields that ferry uses.

import protobuf from 'protobufjs';

const SCHEMA = `
  syntax = "proto2";
  message RpcRequestHeader {
    optional int32 kind = 1; optional int32 operation = 2; optional sint32 callId = 3;
    optional bytes clientId = 4; optional sint32 retryCount = 5;
  }
  message RpcResponseHeader {
    optional uint32 callId = 1; optional int32 status = 2; optional string exception = 4; optional string message = 5;
  }
  message User { optional string name = 1; }
  message ConnectionContext { optional User user = 2; optional string protocol = 3; }
  message MethodHeader { optional string method = 1; optional string protocol = 2; optional uint64 version = 3; }

  message Empty {}
  message Capacity { optional uint64 bytes = 1; }
  message PathRequest { optional bytes path = 1; }
  message StatusReply { optional FileStatus status = 1; }
  message ListingRequest { optional bytes path = 1; optional bytes startAfter = 2; optional bool withBlocks = 3; }
  message Listing { repeated FileStatus entries = 1; optional uint32 remaining = 2; }
  message ListingReply { optional Listing listing = 1; }
  message BlocksRequest { optional bytes path = 1; optional uint64 offset = 2; optional uint64 length = 3; }
  message BlocksReply { optional FileBlocks blocks = 1; }

  message Permission { optional uint32 bits = 1; }
  message Policy { optional string name = 1; }
  message FileStatus {
    optional int32 type = 1; optional bytes name = 2; optional uint64 length = 3; optional Permission permission = 4;
    optional string owner = 5; optional int64 mtimeMs = 7; optional FileBlocks blocks = 12; optional uint64 id = 13;
    optional Empty encryption = 15; optional Policy erasureCoding = 17; optional uint32 flags = 18;
  }
  message FileBlocks {
    optional uint64 length = 1; repeated LocatedBlock blocks = 2; optional bool isOpen = 3;
    optional Empty encryption = 6; optional Policy erasureCoding = 7;
  }
  message NodeId { optional string ip = 1; optional uint32 port = 4; }
  message Node { optional NodeId id = 1; }
  message LocatedBlock { optional bytes block = 1; optional uint64 offset = 2; repeated Node nodes = 3; optional bytes token = 5; }
  message BlockLength { optional uint64 bytes = 4; }

  message BlockAccess { optional bytes block = 1; optional bytes token = 2; }
  message ClientHeader { optional BlockAccess access = 1; optional string client = 2; }
  message ReadRequest { optional ClientHeader header = 1; optional uint64 offset = 2; optional uint64 length = 3; }
  message Checksum { optional int32 type = 1; optional uint32 chunkBytes = 2; }
  message ReadStart { optional Checksum checksum = 1; optional uint64 offset = 2; }
  message ReadReply { optional int32 status = 1; optional ReadStart start = 4; optional string message = 5; }
  message PacketHeader { optional sfixed64 offset = 1; optional sfixed32 dataBytes = 4; }
`;

/** A decoded 64-bit number. Sizes and times fit a JavaScript number. Block ids do not, so they stay encoded. */
export interface Int64 {
  toNumber(): number;
}

interface Policy {
  readonly name: string;
}

export interface FileStatus {
  readonly type: number;
  readonly name: Buffer;
  readonly length: Int64;
  readonly permission: { readonly bits: number } | null;
  readonly owner: string;
  readonly mtimeMs: Int64;
  readonly blocks: FileBlocks | null;
  readonly id: Int64;
  readonly encryption: object | null;
  readonly erasureCoding: Policy | null;
  readonly flags: number;
}

export interface FileBlocks {
  readonly length: Int64;
  readonly blocks: readonly LocatedBlock[];
  readonly isOpen: boolean;
  readonly encryption: object | null;
  readonly erasureCoding: Policy | null;
}

export interface LocatedBlock {
  readonly block: Buffer;
  readonly offset: Int64;
  readonly nodes: readonly { readonly id: { readonly ip: string; readonly port: number } }[];
  readonly token: Buffer;
}

export interface Listing {
  readonly entries: readonly FileStatus[];
  readonly remaining: number;
}

/** The messages that ferry sends. */
export interface Requests {
  RpcRequestHeader: { kind: number; operation: number; callId: number; clientId: Buffer; retryCount: number };
  ConnectionContext: { user: { name: string }; protocol: string };
  MethodHeader: { method: string; protocol: string; version: number };
  Empty: object;
  PathRequest: { path: Buffer };
  ListingRequest: { path: Buffer; startAfter: Buffer; withBlocks: boolean };
  BlocksRequest: { path: Buffer; offset: number; length: number };
  ReadRequest: { header: { access: { block: Buffer; token: Buffer }; client: string }; offset: number; length: number };
}

/** The messages that ferry receives. */
export interface Replies {
  RpcResponseHeader: { callId: number; status: number; exception: string; message: string };
  Capacity: { bytes: Int64 };
  StatusReply: { status: FileStatus | null };
  ListingReply: { listing: Listing | null };
  BlocksReply: { blocks: FileBlocks | null };
  BlockLength: { bytes: Int64 };
  ReadReply: {
    status: number;
    start: { checksum: { type: number; chunkBytes: number }; offset: Int64 } | null;
    message: string;
  };
  PacketHeader: { offset: Int64; dataBytes: number };
}

const TYPES = protobuf.parse(SCHEMA).root.resolveAll().nested as Record<keyof Requests | keyof Replies, protobuf.Type>;

/** Encodes a message, preceded by its length as a varint. */
export function encodeDelimited<Name extends keyof Requests>(name: Name, message: Requests[Name]): Uint8Array {
  return TYPES[name].encodeDelimited(message).finish();
}

export function decode<Name extends keyof Replies>(name: Name, bytes: Uint8Array): Replies[Name] {
  return TYPES[name].decode(bytes) as unknown as Replies[Name];
}

/** Splits bytes into the first length-prefixed message and the rest. */
export function splitDelimited(bytes: Buffer): [message: Buffer, rest: Buffer] {
  const reader = protobuf.Reader.create(bytes);
  const length = reader.uint32();
  if (reader.pos + length > bytes.length) throw new RangeError('a message is cut short');
  return [bytes.subarray(reader.pos, reader.pos + length), bytes.subarray(reader.pos + length)];
}
