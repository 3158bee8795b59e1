import { parentPort } from 'node:worker_threads';
import { RpcChannel, type Api, type Message } from './rpc-channel.ts';

/** Connects a thread of an isolated process to the parent process, which may then call the methods of `local`. */
export function connectToParent<Parent extends Api<Parent>>(local: object): RpcChannel<Parent> {
  const port = parentPort;
  if (port === null) throw new Error('this program runs only as a thread');
  const channel = new RpcChannel<Parent>((message) => port.postMessage(message), local);
  port.on('message', (message: Message) => channel.receive(message));
  return channel;
}
