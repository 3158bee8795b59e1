// Wraps a store so that one function sees each of its calls, and each call of the files that it opens. The other
// wrappers in this folder are built on it.

import type {
  Destination,
  FileWriter,
  ObjectDestination,
  Relocations,
  StagedDestination,
} from '../contract/destination.ts';
import type { Source, SourceFile } from '../contract/source.ts';

/** It gets the name of a method and a function that carries the call out. A listing makes one call for each page. */
export type Interceptor = <Result>(method: string, proceed: () => Promise<Result>) => Promise<Result>;

type Method<Parameters extends unknown[], Result> = (...parameters: Parameters) => Promise<Result>;

/** Makes the compiler ask for optional methods too, so that no wrapper can drop one that is added to the contract. */
type Complete<Contract> = Contract & Record<keyof Contract, unknown>;

export function interceptSource(source: Source, interceptor: Interceptor): Source {
  const wrap = methodWrapper(source, interceptor);
  const open = wrap('open', source.open);
  const listNames = source.listNames?.bind(source);
  return {
    capabilities: source.capabilities,
    check: wrap('check', source.check),
    stat: wrap('stat', source.stat),
    list: (...parameters) => interceptIterable('list', source.list(...parameters), interceptor),
    prefetch: source.prefetch && wrap('prefetch', source.prefetch),
    listNames: listNames && ((signal) => interceptIterable('list', listNames(signal), interceptor)),
    lookUp: source.lookUp && wrap('lookUp', source.lookUp),
    open: (...parameters) => open(...parameters).then((file) => interceptFile(file, interceptor)),
    readWhole: source.readWhole && wrap('readWhole', source.readWhole),
    isListed: source.isListed && wrap('isListed', source.isListed),
    readLink: source.readLink && wrap('readLink', source.readLink),
    versionsOf: source.versionsOf && wrap('versionsOf', source.versionsOf),
    close: () => source.close(),
  } satisfies Complete<Source>;
}

/** Returns the same source with some other methods. */
export function withMethods(source: Source, methods: Partial<Source>): Source {
  return { ...interceptSource(source, (_method, proceed) => proceed()), ...methods };
}

/** Returns the same source with another `list`. */
export function wrapListing(source: Source, list: Source['list']): Source {
  return withMethods(source, { list });
}

export function interceptDestination(destination: Destination, interceptor: Interceptor): Destination {
  return destination.kind === 'staged'
    ? interceptStaged(destination, interceptor)
    : interceptObject(destination, interceptor);
}

function interceptStaged(destination: StagedDestination, interceptor: Interceptor): StagedDestination {
  const wrap = methodWrapper(destination, interceptor);
  return {
    kind: destination.kind,
    capabilities: destination.capabilities,
    check: wrap('check', destination.check),
    stat: wrap('stat', destination.stat),
    setFileMetadata: wrap('setFileMetadata', destination.setFileMetadata),
    ...interceptRelocations(destination, interceptor),
    create: returningWriter(wrap('create', destination.create), interceptor),
    createWhole: destination.createWhole && wrap('createWhole', destination.createWhole),
    readBackWhole: destination.readBackWhole && wrap('readBackWhole', destination.readBackWhole),
    createLink: destination.createLink && wrap('createLink', destination.createLink),
    createHardLink: wrap('createHardLink', destination.createHardLink),
    resume: returningWriter(wrap('resume', destination.resume), interceptor),
    takeOver: wrap('takeOver', destination.takeOver),
    discard: wrap('discard', destination.discard),
    syncFiles: wrap('syncFiles', destination.syncFiles),
    publish: wrap('publish', destination.publish),
    mayStage: wrap('mayStage', destination.mayStage),
    publishStaged: wrap('publishStaged', destination.publishStaged),
    syncDirectories: wrap('syncDirectories', destination.syncDirectories),
    identityOf: wrap('identityOf', destination.identityOf),
    makeDirectory: wrap('makeDirectory', destination.makeDirectory),
    setDirectoryMetadata: wrap('setDirectoryMetadata', destination.setDirectoryMetadata),
    restrictDirectory: destination.restrictDirectory && wrap('restrictDirectory', destination.restrictDirectory),
    setFileMode: destination.setFileMode && wrap('setFileMode', destination.setFileMode),
    close: () => destination.close(),
  } satisfies Complete<StagedDestination>;
}

function interceptObject(destination: ObjectDestination, interceptor: Interceptor): ObjectDestination {
  const wrap = methodWrapper(destination, interceptor);
  return {
    kind: destination.kind,
    capabilities: destination.capabilities,
    uploadLimits: destination.uploadLimits,
    check: wrap('check', destination.check),
    stat: wrap('stat', destination.stat),
    setFileMetadata: wrap('setFileMetadata', destination.setFileMetadata),
    ...interceptRelocations(destination, interceptor),
    beginUpload: returningWriter(wrap('beginUpload', destination.beginUpload), interceptor),
    resumeUpload: returningWriter(wrap('resumeUpload', destination.resumeUpload), interceptor),
    copyObject: wrap('copyObject', destination.copyObject),
    setTags: wrap('setTags', destination.setTags),
    prefetch: wrap('prefetch', destination.prefetch),
    abortUpload: wrap('abortUpload', destination.abortUpload),
    putDirectoryMarker: wrap('putDirectoryMarker', destination.putDirectoryMarker),
    versionsOf: wrap('versionsOf', destination.versionsOf),
    putDeleteMarker: wrap('putDeleteMarker', destination.putDeleteMarker),
    close: () => destination.close(),
  } satisfies Complete<ObjectDestination>;
}

function interceptRelocations(destination: Relocations, interceptor: Interceptor): Complete<Relocations> {
  const wrap = methodWrapper(destination, interceptor);
  return {
    move: wrap('move', destination.move),
    moveToTrash: wrap('moveToTrash', destination.moveToTrash),
    statAll: destination.statAll && wrap('statAll', destination.statAll),
    removeDirectory: wrap('removeDirectory', destination.removeDirectory),
  };
}

/** The file is changed in place, because a store may fill in its fields while it reads. */
function interceptFile(file: SourceFile, interceptor: Interceptor): SourceFile {
  const { range, requireUnchanged } = file;
  file.range = (...parameters) => {
    const reader = range.apply(file, parameters);
    return { read: (into) => interceptor('read', () => reader.read(into)), close: () => reader.close() };
  };
  const nextExtent = file.nextExtent?.bind(file);
  if (nextExtent !== undefined)
    file.nextExtent = (offsetBytes) => interceptor('nextExtent', () => nextExtent(offsetBytes));
  const readTags = file.readTags?.bind(file);
  if (readTags !== undefined) file.readTags = (...parameters) => interceptor('readTags', () => readTags(...parameters));
  file.requireUnchanged = (signal) => interceptor('requireUnchanged', () => requireUnchanged.call(file, signal));
  return file;
}

function returningWriter<Parameters extends unknown[]>(
  open: Method<Parameters, FileWriter>,
  interceptor: Interceptor,
): Method<Parameters, FileWriter> {
  return async (...parameters) => {
    const writer = await open(...parameters);
    const wrap = methodWrapper(writer, interceptor);
    return {
      write: wrap('write', writer.write),
      sync: wrap('sync', writer.sync),
      finish: wrap('finish', writer.finish),
      readBack: (signal) => interceptIterable('readBack', writer.readBack(signal), interceptor),
      close: wrap('close', writer.close),
    };
  };
}

function methodWrapper(target: object, interceptor: Interceptor) {
  return <Parameters extends unknown[], Result>(
      name: string,
      method: Method<Parameters, Result>,
    ): Method<Parameters, Result> =>
    (...parameters) =>
      interceptor(name, () => method.apply(target, parameters));
}

async function* interceptIterable<Item>(
  method: string,
  items: AsyncIterable<Item>,
  interceptor: Interceptor,
): AsyncGenerator<Item> {
  const iterator = items[Symbol.asyncIterator]();
  try {
    for (;;) {
      const next = await interceptor(method, () => iterator.next());
      if (next.done) return;
      yield next.value;
    }
  } finally {
    await iterator.return?.();
  }
}
