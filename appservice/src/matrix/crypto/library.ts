// Loads the Rust library. That takes time and memory, so the files that import this one are loaded only when needed.
import 'fake-indexeddb/auto';
import { initAsync } from '@matrix-org/matrix-sdk-crypto-wasm';

export * from '@matrix-org/matrix-sdk-crypto-wasm';

await initAsync();
