import { afterEach, expect, test, vi } from 'vitest';
import { FerryError } from '../../src/model/ferry-error.ts';
import { RpcChannel } from '../../src/process/rpc-channel.ts';

afterEach(() => {
  vi.useRealTimers();
});

/** Returns the caller's end of a pair of channels. Messages are cloned and arrive later, as between processes. */
function connectTo(methods) {
  const deliver = (channel, message) => {
    const clone = structuredClone(message);
    queueMicrotask(() => channel.receive(clone));
  };
  const caller = new RpcChannel((message) => deliver(callee, message), {});
  const callee = new RpcChannel((message) => deliver(caller, message), methods);
  return caller;
}

const never = () => new Promise(() => {});

test('calls start in order, on their own object, and do not wait for each other', async () => {
  class Recorder {
    #values = [];
    add(value) {
      this.#values.push(value);
      return never();
    }
    values() {
      return this.#values;
    }
  }
  const channel = connectTo(new Recorder());
  channel.callWithoutWaiting('add', 1);
  void channel.call('add', 2);
  channel.callWithoutWaiting('add', 3);
  expect(await channel.call('values')).toEqual([1, 2, 3]);
});

test('a FerryError keeps its kind and message, and any other error keeps its stack', async () => {
  const bug = new TypeError('a bug');
  const channel = connectTo({
    write: () => Promise.reject(new FerryError('full', 'no space', { operation: 'write', path: Buffer.from('a') })),
    crash: () => Promise.reject(bug),
  });
  const error = await channel.call('write').catch((thrown) => thrown);
  expect(error).toBeInstanceOf(FerryError);
  expect(error).toMatchObject({ kind: 'full', message: 'cannot write a: no space' });
  await expect(channel.call('crash')).rejects.toMatchObject({ message: 'a bug', stack: bug.stack });
});

test.each([undefined, null, 0, ''])('a method that throws %j does not look like a success', async (thrown) => {
  await expect(connectTo({ fail: () => Promise.reject(thrown) }).call('fail')).rejects.toBeInstanceOf(Error);
});

test('a call with an unknown method, or with an argument that cannot be cloned, is rejected', async () => {
  const channel = connectTo({ echo: (value) => value });
  await expect(channel.call('unknown')).rejects.toBeInstanceOf(Error);
  await expect(channel.call('echo', () => {})).rejects.toThrow('could not be cloned');
  expect(channel.isWaiting).toBe(false);
});

test('a call has no timeout', async () => {
  vi.useFakeTimers();
  const dayMs = 86_400_000;
  const channel = connectTo({ slow: () => new Promise((resolve) => setTimeout(resolve, dayMs, 'done')) });
  const result = channel.call('slow');
  await vi.advanceTimersByTimeAsync(dayMs - 1);
  expect(channel.isWaiting).toBe(true);
  await vi.advanceTimersByTimeAsync(1);
  expect(await result).toBe('done');
  expect(channel.isWaiting).toBe(false);
});

test('a closed channel rejects waiting and later calls with the first reason', async () => {
  const channel = connectTo({ never });
  const reason = new Error('first');
  const waiting = channel.call('never');
  channel.callWithoutWaiting('never');
  channel.close(reason);
  channel.close(new Error('second'));
  channel.callWithoutWaiting('never');
  expect(channel.isWaiting).toBe(false);
  await expect(waiting).rejects.toBe(reason);
  await expect(channel.call('never')).rejects.toBe(reason);
  expect(reason.cause).toBeUndefined();
});

test('a closed channel starts no method and sends no response', async () => {
  const requests = [];
  const caller = new RpcChannel((message) => requests.push(message), {});
  void caller.call('work');
  void caller.call('work');
  const send = vi.fn();
  const work = vi.fn(() => callee.close(new Error('closed')));
  const callee = new RpcChannel(send, { work });
  for (const request of requests) {
    callee.receive(request);
    await new Promise(setImmediate);
  }
  expect(work).toHaveBeenCalledOnce();
  expect(send).not.toHaveBeenCalled();
});
