// The modules of undici that ferry imports by their private paths. The public index exports the same values, but it
// also loads fetch and WebSocket, which makes it three times as slow to load, in every thread. These modules are
// bundled, so a missing one fails the build.

export { default as buildConnector } from 'undici/lib/core/connect.js';
export { default as Agent } from 'undici/lib/dispatcher/agent.js';
export { default as ProxyAgent } from 'undici/lib/dispatcher/proxy-agent.js';
