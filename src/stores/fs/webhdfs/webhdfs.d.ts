// Types for the part of the webhdfs package that ferry uses. The package has none of its own.

declare module 'webhdfs' {
  type Done = (error?: Error | null) => void;

  export interface Client {
    unlink(encodedPath: string, isRecursive: boolean, done: Done): void;
    chmod(encodedPath: string, octalMode: string, done: Done): void;
  }

  const webhdfs: { createClient(options: object, requestOptions: object): Client };
  export default webhdfs;
}
